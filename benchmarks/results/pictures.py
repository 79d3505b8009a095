"""The pictures of the README, the guides and the results page. None shows the data that are scored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import AsinhNorm
from PIL import Image

import anynoise
from benchmarks.results import scenes
from benchmarks.results.cache import Cache
from benchmarks.results.methods import Method
from benchmarks.results.scoring import gain
from benchmarks.results.trials import Trial
from experiments.report import panels, save_figure, show

SAMPLE = Path(__file__).parents[2] / "examples" / "cat.png"
# For each guide: its scene, the style that it is shown in, and the range in which what was removed is shown.
GUIDES = {
    "microscopy": (scenes.cell, {"cmap": "magma", "vmin": 0, "vmax": 26}, 8),
    "astronomy": (scenes.galaxy, {"cmap": "gray", "norm": AsinhNorm(40, -25, 900)}, 70),
    "medical": (scenes.ct_slice, {"cmap": "gray", "vmin": -110, "vmax": 160}, 135),
    "photographs": (scenes.photograph, {}, 0.25),
}


def before_and_after(folder: Path) -> None:
    noisy = np.asarray(Image.open(SAMPLE))
    gap = np.full((len(noisy), 6, 3), 255, np.uint8)
    Image.fromarray(np.hstack([noisy, gap, anynoise.denoise(noisy)])).save(
        folder / "before-after.webp", quality=92
    )


def guides(folder: Path) -> None:
    for name, (scene, style, reach) in GUIDES.items():
        noisy, clean = scene()
        result = anynoise.denoise(noisy)
        sky = clean.min() if name == "astronomy" else 0
        figure, [row] = panels(1, 4, size=3.5)
        for axes, title, picture in zip(
            row, ("Noisy", "Denoised", "Truth"), (noisy, result, clean), strict=False
        ):
            show(axes, picture - sky, title, **style)
        show(row[3], 0.5 + (noisy - result) / (2 * reach), "Removed")
        for axes in row:
            axes.title.set_fontsize(14)
        save_figure(figure, folder / f"{name}.webp", quality=85)


def side_by_side(methods: Sequence[Method], cache: Cache, folder: Path) -> None:
    shown = {"microscopy": np.s_[20:148, 110:238], "photographs": np.s_[100:228, 100:228]}
    figure, grid = panels(len(shown), len(methods) + 2, size=2.3)
    for row, (name, crop) in zip(grid, shown.items(), strict=True):
        scene, style, _ = GUIDES[name]
        noisy, clean = scene()
        trial = Trial(name, [noisy[crop]], [clean[crop]])
        show(row[0], noisy[crop], "Noisy", **style)
        for axes, method in zip(row[1:-1], methods, strict=True):
            [result] = cache.run(method, trial).images
            title = f"{method.name.strip('`')}: {gain(result, noisy[crop], clean[crop]):+.1f} dB"
            show(axes, result, title, **style)
        show(row[-1], clean[crop], "Truth", **style)
    for axes in grid.flat:
        axes.title.set_fontsize(12)
    save_figure(figure, folder / "results-pictures.webp", quality=88)
