import subprocess
import sys
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.clocked import covered


def test_overlapping_runs_count_once():
    assert covered([(1, 4), (0, 2), (2, 3), (6, 7)]) == 5


def test_the_clocked_command_denoises_and_prints_the_networks_time(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).random((64, 64)))
    command = [sys.executable, "-m", "benchmarks.clocked", "denoise", tmp_path / "a.tif", "--quiet"]
    assert float(subprocess.check_output(command, cwd=Path(__file__).parents[2])) > 0
    assert (tmp_path / "a.denoised.tif").exists()
