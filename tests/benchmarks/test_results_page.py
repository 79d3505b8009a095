import subprocess
import sys
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.clocked import covered
from benchmarks.results_page import Measured, Row, losses, write

ROWS = {
    "won": Row({"default": 30.0, "fast": 29.0, "OIDN": 28.0}, {"default": 40.0, "BM3D": 39.0}),
    "lost": Row({"default": 30.0, "fast": 31.0, "OIDN": 30.5}, {"default": 20.0, "BM3D": 22.0}),
}


def test_a_loss_is_measured_on_the_peers_own_crops():
    assert losses(ROWS, ["OIDN", "BM3D"]) == [("lost", "BM3D", 2), ("lost", "OIDN", 0.5)]


def test_the_page_states_ratios_losses_and_the_networks_share(tmp_path):
    seconds = {"default": 10.0, "fast": 4.0, "OIDN": 32.0, "BM3D": 640.0}
    pictures = {"noise": dict.fromkeys(["Input", *seconds], (np.zeros((8, 8)), 20.0))}
    write(
        Measured("a laptop", {"default": "abc"}, 3, ROWS, seconds, {"fast": (5.0, 4.0)}, pictures), tmp_path
    )

    lines = (tmp_path / "results.md").read_text("utf-8").splitlines()
    assert "| default | 10.0 | 3.2× | +0.00 |" in lines
    assert "| BM3D | 640.0 | 0.05× | +0.50 |" in lines
    assert "| lost | OIDN | 0.50 |" in lines
    assert "| fast | 5.00 | 4.00 | 80% |" in lines
    assert not any(line.startswith("| lost | fast") for line in lines)
    assert len(list(tmp_path.glob("*.webp"))) == 2


def test_overlapping_runs_count_once():
    assert covered([(1, 4), (0, 2), (2, 3), (6, 7)]) == 5


def test_the_clocked_command_denoises_and_prints_the_networks_time(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).random((64, 64)))
    command = [sys.executable, "-m", "benchmarks.clocked", "denoise", tmp_path / "a.tif", "--quiet"]
    assert float(subprocess.check_output(command, cwd=Path(__file__).parents[2])) > 0
    assert (tmp_path / "a.denoised.tif").exists()
