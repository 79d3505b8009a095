"""Measure quality and time beside the peers, and write docs/results.md with its two figures.

    python -m benchmarks.results DATA

DATA holds pairs/, clean/ and published/idf_g_15.safetensors. Needs the `benchmarks` extra, and idle cores.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from cpuinfo import get_cpu_info
from cyclopts import App
from PIL import Image
from rich.progress import track
from skimage import data as free

from anynoise.analysis import psnr
from anynoise.engine.tiling import evenly_spaced
from anynoise.models import load_model
from anynoise.models.cores import usable_cores
from anynoise.noise import add_noise
from benchmarks import results_page as page
from benchmarks.peers import Denoiser, denoisers
from benchmarks.timing import median_seconds
from experiments.lab import Pair, middle

app = App(help=__doc__)
DOCS = Path(__file__).parents[1] / "docs"
REAL = ("SIDD60", "CC15", "PolyU50", "FMD3")
SYNTHETIC = [
    *(("McMaster", "gaussian", level) for level in (5, 15, 25, 50)),
    ("McMaster", "spatial", 50),
    ("McMaster", "poisson", 2.5),
    ("McMaster", "impulse", 0.012),
    ("McMaster", "speckle", 0.02),
    ("McMaster", "mixture", 3),
    *(("Set12", "gaussian", level) for level in (10, 25, 50)),
    ("CBSD68", "gaussian", 25),
]
# The slow ones are timed on a square of this side.
TIMED_ON = {"IDF": 1000, "NLM": 1000, "BM3D": 384}


def crops(folder: Path) -> list[np.ndarray]:
    paths = sorted(folder.iterdir())
    chosen = (Image.open(paths[place]) for place in evenly_spaced(len(paths), page.CROPS))
    return [middle(np.asarray(picture, np.float32) / 255, page.SIDE) for picture in chosen]


def trials(data: Path) -> Iterator[tuple[str, list[Pair]]]:
    for name in REAL:
        yield (
            name,
            list(zip(*(crops(data / "pairs" / name / part) for part in ("noisy", "clean")), strict=True)),
        )
    for name, kind, level in SYNTHETIC:
        noisy = partial(add_noise, seed=np.random.default_rng(0), saved=name == "McMaster")
        yield f"{name}, {kind} {level}", [(noisy(x, kind, level), x) for x in crops(data / "clean" / name)]


def attempt(denoise: Denoiser, noisy: np.ndarray, clean: np.ndarray) -> tuple[np.ndarray, float]:
    result = denoise(noisy, float(np.std(noisy - clean)))
    return result, psnr(result, clean)


def scores(rivals: Mapping[str, Denoiser], pairs: Sequence[Pair]) -> dict[str, float]:
    return {name: float(np.mean([attempt(run, *pair)[1] for pair in pairs])) for name, run in rivals.items()}


def quality(rivals: Mapping[str, Denoiser], pairs: list[Pair]) -> page.Row:
    few = [pairs[place] for place in evenly_spaced(len(pairs), page.SLOW_CROPS)]
    small = [(middle(noisy, page.SLOW_SIDE), middle(clean, page.SLOW_SIDE)) for noisy, clean in few]
    quick = {"Input": lambda noisy, sigma: noisy} | {name: rivals[name] for name in rivals if name != "BM3D"}
    return page.Row(scores(quick, pairs), scores({name: rivals[name] for name in ("default", "BM3D")}, small))


def mosaic() -> np.ndarray:
    row = np.hstack([photo()[:300] for photo in (free.astronaut, free.chelsea, free.coffee, free.rocket)])
    clean = np.pad(row, [(0, 3000 - row.shape[0]), (0, 4000 - row.shape[1]), (0, 0)], "symmetric")
    return add_noise(clean / np.float32(255), "gaussian", 25, saved=True)


def seconds(rivals: Mapping[str, Denoiser], noisy: np.ndarray, rounds: int) -> dict[str, float]:
    """For the whole picture; those in TIMED_ON are scaled up from a part of it."""
    parts = {name: middle(noisy, TIMED_ON.get(name)) for name in rivals}
    runs = {name: partial(run, parts[name], 25 / 255) for name, run in rivals.items()}
    times = median_seconds({name: runs[name] for name in runs if name not in TIMED_ON}, rounds)
    for name in TIMED_ON:
        start = time.perf_counter()
        runs[name]()
        times[name] = (time.perf_counter() - start) * noisy.size / parts[name].size
    return times


def file_to_file(noisy: np.ndarray, model: str) -> tuple[float, float]:
    """The seconds of the whole command, and of the network within it."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "photo.tif")
        tifffile.imwrite(source, np.rint(255 * noisy).astype(np.uint8))
        command = [sys.executable, "-m", "benchmarks.clocked", "denoise", source, "--model", model, "--quiet"]
        start = time.perf_counter()
        network = float(subprocess.check_output(command, cwd=DOCS.parent))
        return time.perf_counter() - start, network


def pictures(rivals: Mapping[str, Denoiser]) -> Iterator[tuple[str, page.Pictures]]:
    for clean, kind, level in [
        (free.coffee()[60:188, 290:418], "spatial", 50),
        (free.chelsea()[60:188, 120:248], "impulse", 0.012),
        (free.brick()[:128, :128], "gaussian", 25),
    ]:
        clean = clean / np.float32(255)
        noisy = add_noise(clean, kind, level, saved=True)
        shown = {name: attempt(run, noisy, clean) for name, run in rivals.items()}
        yield f"{kind} {level}", {"Input": (noisy, psnr(noisy, clean))} | shown


@app.default
def main(data: Path, rounds: int = 3, out: Path = DOCS) -> None:
    rivals, photo = denoisers(data / "published" / "idf_g_15.safetensors"), mosaic()
    rows = {name: quality(rivals, pairs) for name, pairs in track(list(trials(data)), "Scoring")}
    measured = page.Measured(
        hardware=f"{usable_cores()} cores of an {get_cpu_info()['brand_raw']}",
        digests={model: load_model(model).info.digest for model in page.OURS},
        rounds=rounds,
        rows=rows,
        seconds=seconds(rivals, photo, rounds),
        commands={model: file_to_file(photo, model) for model in page.OURS},
        pictures=dict(pictures(rivals)),
    )
    page.write(measured, out)


if __name__ == "__main__":
    app()
