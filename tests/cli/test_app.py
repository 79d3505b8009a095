import subprocess
import sys

import pytest

import anynoise
from anynoise.cli import main


@pytest.mark.parametrize("arguments", [["--help"], ["denoise", "--help"], ["train", "--help"], ["--version"]])
def test_help_loads_no_heavy_library(arguments):
    script = (
        f"import sys, anynoise.cli; anynoise.cli.main({arguments});"
        "print('loaded', {'torch', 'onnxruntime', 'tifffile', 'PIL'} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.endswith("loaded set()\n")


def test_version_and_models(capsys):
    assert main(["--version"]) == main(["models"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith(anynoise.__version__)
    assert all(model.name in printed for model in anynoise.list_models())


def test_a_wrong_flag_gets_one_line(capsys):
    assert main(["denoise", "a.png", "--strenght", "1"]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
