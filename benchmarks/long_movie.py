"""The time and the memory that `anynoise denoise --across T` takes on a calcium movie, beside plane by plane.

    python benchmarks/long_movie.py [--frames 1000] [--side 256] [--longer 10] [--alone 100]

Each run is a process of its own, on one thread. For Linux. Needs the `dev` extra.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from cyclopts import App
from scipy.ndimage import gaussian_filter

app = App(help=__doc__)
SPACING = 18  # pixels between cells


def calcium(count: int, side: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(1)
    return (rng.poisson(frame).astype(np.uint16) for frame in light(count, side))


def light(count: int, side: int) -> Iterator[np.ndarray]:
    """Ring-shaped cells that fire at random, at about four photons a pixel."""
    rng, across = np.random.default_rng(0), -(-side // SPACING)
    radius = np.hypot(*np.mgrid[:SPACING, :SPACING] - SPACING / 2)
    cell = gaussian_filter((radius < 5.5) - 0.6 * (radius < 2.7), 0.8)
    ground = 0.5 * np.exp(1.8 * gaussian_filter(rng.normal(size=(side, side)), 2))
    heights, activity = rng.choice([0.3, 0.6, 1.5], (across, across)), 0.0
    for _ in range(count):
        activity = activity * np.exp(-1 / 6) + heights * (rng.random(heights.shape) < 0.015)
        yield 4 * (ground + np.kron(1 + activity, cell)[:side, :side])


def run(count: int, side: int, *flags: str) -> tuple[float, float]:
    """Processor seconds, and the most memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        path, shape = Path(folder, "movie.tif"), (count, side, side)
        tifffile.imwrite(path, calcium(count, side), shape=shape, dtype="uint16", metadata={"axes": "TYX"})
        command = [sys.executable, "-m", "anynoise", "denoise", path, "-q", "--threads", "1", *flags]
        _, status, used = os.wait4(subprocess.Popen([*command, "--dtype", "float32"]).pid, 0)
    if status:
        raise SystemExit("The command failed.")
    return used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6


@app.default
def main(*, frames: int = 1000, side: int = 256, longer: int = 10, alone: int = 100, small: int = 64) -> None:
    """Plane by plane, every frame costs the same, so it gets only `alone` frames. 0 leaves a row out."""
    start = run(1, 16)[0]
    print(f"Starting takes {start:.1f} s, which is left out.\n")
    print("| Movie | Way | Seconds | µs a pixel | Most memory, MB |\n|---|---|---|---|---|")
    for count, length, flags in (
        (alone, side, ()),
        (frames, side, ("--across", "T")),
        (frames * longer, side, ("--across", "T")),
        (alone and 2, small and 1024, ()),
        (2 * alone, small, ()),
        (frames, small, ("--across", "T")),
    ):
        if count and length:
            seconds, memory = run(count, length, *flags)
            seconds -= start
            print(
                f"| {count:,} × {length} × {length} | {'Across' if flags else 'Plane by plane'} "
                f"| {seconds:.1f} | {1e6 * seconds / count / length**2:.2f} | {memory:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    app()
