"""Time our models and Open Image Denoise on one large photograph. The cores must be idle."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from skimage import data as free

import anynoise
from anynoise.noise import add_noise
from benchmarks.results.methods import MODELS, open_image_denoise
from experiments.lab import middle

# Open Image Denoise takes every core whatever the environment says, so our models are given them too.
CORES = os.cpu_count()


@dataclass(frozen=True)
class Speed:
    """By method, `arrays` has the seconds and the processor's; `files` the seconds and the network's."""

    hardware: str
    megapixels: float
    rounds: int
    arrays: dict[str, tuple[float, float]]
    files: dict[str, tuple[float, float]]


def measure(megapixels: float, rounds: int) -> Speed:
    from cpuinfo import get_cpu_info

    photo = mosaic(megapixels)
    rivals = {model: partial(anynoise.denoise, model=model, threads=CORES) for model in MODELS}
    rivals["OIDN"] = lambda noisy: open_image_denoise(noisy, noisy)
    for denoise in rivals.values():
        denoise(middle(photo, 256))
    turns = [{name: _timed(denoise, photo) for name, denoise in rivals.items()} for _ in range(rounds)]
    return Speed(
        f"{CORES} cores of an {get_cpu_info()['brand_raw']}",
        megapixels,
        rounds,
        arrays={name: min(turn[name] for turn in turns) for name in rivals},
        files={model: file_to_file(photo, model) for model in MODELS},
    )


def mosaic(megapixels: float) -> np.ndarray:
    height, width = (round(side * (megapixels / 12) ** 0.5) for side in (3000, 4000))
    row = np.hstack([photo()[:300] for photo in (free.astronaut, free.chelsea, free.coffee, free.rocket)])
    clean = np.pad(row, [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width]
    return add_noise(clean / np.float32(255), "gaussian", 25, saved=True)


def _timed(denoise: Callable[[np.ndarray], object], photo: np.ndarray) -> tuple[float, float]:
    start, spent = time.perf_counter(), time.process_time()
    denoise(photo)
    return time.perf_counter() - start, time.process_time() - spent


def file_to_file(photo: np.ndarray, model: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "photo.tif")
        tifffile.imwrite(source, np.rint(255 * photo).astype(np.uint8))
        command = [sys.executable, "-m", "benchmarks.clocked", "denoise", source, "--quiet"]
        command += ["--model", model, "--threads", str(CORES)]
        start = time.perf_counter()
        network = float(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
        return time.perf_counter() - start, network
