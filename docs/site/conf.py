"""The site is built from the repository's root, so that the pages' relative links hold in both places.

sphinx-build -W -c docs/site . site
"""

import re
import shutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
SUBPACKAGES = ("adaptation", "noise", "nn", "analysis", "report", "sampling", "training")

project = html_title = "anynoise"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/**", "experiments/results/**", "src/anynoise/models/bundled/*.md"]
# Results and model cards are reached from the pages that discuss them.
suppress_warnings = ["toc.not_included"]
myst_heading_anchors = 4
default_role = "literal"
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
html_theme = "furo"
html_show_copyright = html_copy_source = False


def navigation(readme):
    """The README's table of pages, in its order, and then any other pages."""
    table = "\n".join(line for line in readme.splitlines() if line.startswith("|"))
    titles = {page: title for title, page in re.findall(r"\[([^]]+)\]\((docs/[\w-]+\.md)\)", table)}
    others = [f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md"))]
    yield "```{toctree}\n:hidden:"
    yield from (f"{title} <{page}>" for page, title in titles.items())
    yield from (page for page in others if page not in titles)
    yield "docs/site/api\ndocs/site/recipes\nCHANGELOG\nCONTRIBUTING\n```"


def public_names(_):
    """Name by name, since automodule misses those that are loaded on first use."""
    seen = set()
    for package in map(import_module, ["anynoise", *(f"anynoise.{name}" for name in SUBPACKAGES)]):
        yield f"{package.__name__}\n{'-' * len(package.__name__)}\n\n.. automodule:: {package.__name__}\n"
        for name in package.__all__:
            thing = getattr(package, name)
            if callable(thing) and thing not in seen:
                seen.add(thing)
                is_class = isinstance(thing, type)
                yield f".. autoclass:: {name}\n   :members:\n" if is_class else f".. autofunction:: {name}\n"
            elif isinstance(thing, Mapping):
                yield f".. data:: {name}\n\n   A table of ``{'``, ``'.join(thing)}``.\n"


def recipes(_):
    for path in sorted(ROOT.glob("recipes/*.toml"), key=lambda path: path.stem):
        yield f"{path.name}\n{'-' * len(path.name)}\n"
        yield f".. literalinclude:: /recipes/{path.name}\n   :language: toml\n"


def add_listing(app, page, source):
    if listing := {root_doc: navigation, "docs/site/api": public_names, "docs/site/recipes": recipes}.get(
        page
    ):
        source[0] = "\n".join([source[0], *listing(source[0])])


def add_index(app, error):
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_listing)
    app.connect("build-finished", add_index)
