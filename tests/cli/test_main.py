import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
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


def command(*arguments, before="", **streams):
    script = f"{before}\nimport sys; from anynoise.cli import main; sys.exit(main())"
    line = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(line, stderr=subprocess.PIPE, text=True, check=False, **streams)


@pytest.fixture
def writing_json(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((8, 8)))
    return "denoise", tmp_path / "a.npy", "--strength", 0, "--model", "fast", "--json", "--quiet"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes")
def test_a_closed_stdout_is_no_fault(writing_json, tmp_path):
    ended = command(*writing_json, preexec_fn=lambda: os.close(1))
    assert (ended.returncode, ended.stderr) == (0, "")
    assert (tmp_path / "a.denoised.npy").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes")
def test_a_reader_that_has_gone_ends_it_quietly(writing_json):
    reading, writing = os.pipe()
    os.close(reading)
    ended = command(*writing_json, stdout=writing)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_stdout_gets_one_line():
    with Path("/dev/full").open("w") as full:
        ended = command("--version", stdout=full)
    assert ended.returncode == 1
    assert re.fullmatch(r"error: .*No space left.*\n", ended.stderr)


@pytest.mark.parametrize("library, becomes", [("cyclopts", "KeyboardInterrupt"), ("numpy", "ImportError")])
def test_ctrl_c_while_a_library_loads_ends_it_quietly(library, becomes):
    interrupting = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "{library}":
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            pass
        raise {becomes}
sys.addaudithook(interrupt)"""
    ended = command("models", before=interrupting)
    assert (ended.returncode, ended.stderr) == (130, "")
