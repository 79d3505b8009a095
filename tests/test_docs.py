"""The examples in the docs and docstrings run as written."""

import doctest
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from anynoise.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [path for path in [*PAGES, *sorted(ROOT.glob("src/**/*.py"))] if ">>> " in path.read_text("utf-8")]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.denoised.*"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_examples(path):
    if path.suffix == ".py":
        name = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
        results = doctest.testmod(import_module(name))
    else:
        text = path.read_text("utf-8").replace("```", "\n")
        results = doctest.DocTestRunner().run(
            doctest.DocTestParser().get_doctest(text, {}, path.name, None, 0)
        )
    assert results.attempted
    assert not results.failed


def test_the_readmes_first_command():
    command = re.search(r"^anynoise (denoise .*)$", PAGES[0].read_text("utf-8"), re.MULTILINE)[1]
    assert main(shlex.split(command, comments=True)) == 0
    assert Path("examples/cat.denoised.png").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
