"""The examples in the docs and docstrings run as written."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import colour_photo, rms, with_noise

from anynoise.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("C*.md")), *sorted(ROOT.glob("docs/*.md"))]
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
    command = re.search(r"^pip install \. && anynoise (.*)$", PAGES[0].read_text("utf-8"), re.MULTILINE)[1]
    assert main(shlex.split(command, comments=True)) == 0
    assert Path("examples/cat.denoised.png").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def follow_the_guide(guide):
    """Write each block that starts with a file's name, and apply each diff."""
    for path, code in re.findall(r"```(?:python|toml)\n# (\S+)\n(.*?)```", guide, re.DOTALL):
        Path(path).write_text(code, "utf-8")
    for path, diff in re.findall(r"```diff\n--- (\S+)\n(.*?)```", guide, re.DOTALL):
        old, new = (re.sub(marks, "", diff, flags=re.MULTILINE) for marks in (r"^\+.*\n|^ ", r"^[+ ]"))
        Path(path).write_text(Path(path).read_text("utf-8").replace(f"\n{old}", f"\n{new}"), "utf-8")


def test_the_contributing_guide_adds_a_format_a_backbone_and_a_noise():
    guide = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    shutil.copytree(ROOT / "src", "src")
    follow_the_guide(guide)
    Path("pictures").mkdir()
    for name in "ab":
        tifffile.imwrite(f"pictures/{name}.tif", np.uint8(255 * colour_photo(64)))
    clean = np.dstack([10_000 + 40_000 * colour_photo(64), np.full((64, 64), 30_000)])[:48]
    rgba = np.uint16(with_noise(clean, 2000))
    tifffile.imwrite("rgba.tif", rgba, photometric="rgb", extrasamples=["unassalpha"])

    for command in re.findall(r"^anynoise .*", guide, re.MULTILINE):
        subprocess.run(
            [sys.executable, "-m", *command.split()], env=os.environ | {"PYTHONPATH": "src"}, check=True
        )

    once, twice = (
        np.fromfile(f, ">u2", offset=16).reshape(rgba.shape) for f in ("rgba.ff", "rgba.denoised.ff")
    )
    assert rms((twice - clean)[..., :3]) < rms((once - clean)[..., :3])
    assert (twice[..., 3] == rgba[..., 3]).all()


def test_a_network_in_the_users_own_file_is_trained_saved_swept_and_plotted(capsys, monkeypatch):
    guide = (ROOT / "docs/own-network.md").read_text("utf-8")
    follow_the_guide(guide)
    photo = np.uint8(255 * colour_photo(256))
    for name, part in {"pictures/a": photo[:32], "pictures/b": photo[32:160], "tests/c": photo[160:]}.items():
        Path(name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(f"{name}.tif", part)

    for command in re.findall(r"^anynoise (.*)", guide, re.MULTILINE):
        assert main(command.split()) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:-1]]
    gains = {(row[4], row[3]): float(row[7]) - float(row[5]) for row in rows}
    assert min(gains["bare.onnx", "10"], gains["wrapped.onnx", "10"]) > 1
    assert gains["wrapped.onnx", "50"] > gains["bare.onnx", "50"] + 1
    assert Path("sweep.png").exists()

    # Only to be quick: the commands have trained and exported.
    for name, slow, quick in (
        ("bare.toml", "steps = 200", "steps = 2"),
        ("compare.py", ".onnx", ".safetensors"),
    ):
        Path(name).write_text(Path(name).read_text("utf-8").replace(slow, quick), "utf-8")
    monkeypatch.syspath_prepend(".")
    runpy.run_path("compare.py")
    assert "wrapped" in Path("sweep.svg").read_text("utf-8")


def test_the_example_of_inspect(capsys):
    command, *shown = re.search(
        r"\$ anynoise (.*?)```", (ROOT / "docs/inspecting.md").read_text("utf-8"), re.S
    )[1].splitlines()
    assert main(command.split()) == 0
    number = re.compile(r"-?\d+(?:\.\d+)?")
    printed, expected = capsys.readouterr().out.replace("\\", "/").rstrip(), "\n".join(shown)
    assert number.split(printed) == number.split(expected)
    # Another processor may round a last digit the other way.
    for found, wanted in zip(number.findall(printed), number.findall(expected), strict=True):
        last_digit = 10.0 ** -len(wanted.partition(".")[2])
        assert float(found) == pytest.approx(float(wanted), rel=0.01, abs=1.01 * last_digit)
