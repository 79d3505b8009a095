"""What a list of operations starts from: the wrapper's statistics, and the figures for each cell.

These are nn/statistics.py, nn/context.py and nn/told.py without PyTorch. Every model that is loaded is
checked against its own graph, so a change to those cannot go unnoticed.
"""

from functools import lru_cache, reduce

import numpy as np

from anynoise.models.native.kernels import CELL, Layers
from anynoise.noise.filters import shifts

_WINDOW = 7
_LEAST = 0.01
_WORST_ROUNDING = (8 + CELL**2 / 4) * np.finfo(np.float32).eps


def normalise(
    image: np.ndarray, told: np.ndarray | None, layers: Layers, z: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Fill `z`, which has a rim, and `spread`. Returns the survey's figures and the told ones."""
    z[:, [0, -1]] = z[:, :, [0, -2, -1]] = 0
    means = _among_neighbours(layers.cell_means(image))
    layers.centre(image, means, z)
    spreads = _among_neighbours(layers.cell_means(z).mean(0, keepdims=True))
    spreads[spreads <= _WORST_ROUNDING * np.abs(means).max(0)] = 0
    detail = layers.detail(z)
    layers.divide(spreads, z, spread)
    return _survey(detail, means, spreads), None if told is None else _told_figures(told, spreads)


def _survey(detail: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    varies = spreads > 0
    spread = np.where(varies, spreads, 1)
    padded = detail + 2 * _LEAST * spread
    weight = varies * detail / padded * (detail / (_LEAST * spread) - 1).clip(0, 1)
    counted = _widely(weight)
    floor = counted / (_widely(weight / padded) * spread + _LEAST)
    sizes = np.concatenate([detail, _among_neighbours(detail), _widely(spreads)]) / spread
    darkest = _over_windows(np.minimum, means.min(0, keepdims=True), _WINDOW, "edge")
    brightest = _over_windows(np.maximum, means.max(0, keepdims=True), _WINDOW, "edge")
    room = np.concatenate([means - darkest, brightest - means]) / spread
    figures = np.concatenate([sizes + _LEAST, floor + _LEAST / 4, room.clip(0) + 0.5, 4 * counted[:1] - 4])
    np.log(np.minimum(figures[:-1], 500, out=figures[:-1]), out=figures[:-1])
    figures *= varies
    return figures


def for_grey(kernels: np.ndarray, name: str, channels: int) -> np.ndarray:
    """Kernels that read the input `name` of one channel as these read that of several equal ones."""
    each_and_mean = [channels, 1] * 2
    alike = {"z": [channels], "surveyed": [*each_and_mean * 2, 1, *each_and_mean, channels, channels, 1]}
    return np.add.reduceat(kernels, np.cumsum([0, *alike[name][:-1]]), 1)


def _told_figures(told: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    level, pooled, trust = told[:, None]
    known = (level > 0) & (spreads > 0)
    level = np.where(known, level, 1)
    with np.errstate(over="ignore"):
        share = np.minimum(level / np.where(known, spreads, 1) + 0.01, 8)
    grain = (4 * pooled / level).clip(0.25, 4)
    return known * trust * np.concatenate([known, np.log(share), np.log(grain)])


def _among_neighbours(cells: np.ndarray) -> np.ndarray:
    return _over_windows(np.add, cells, 3, "edge") / 9


def _widely(cells: np.ndarray) -> np.ndarray:
    return _over_windows(np.add, cells, _WINDOW, "constant") / _cells_in_windows(cells.shape[1:])


@lru_cache(4)
def _cells_in_windows(shape: tuple[int, ...]) -> np.ndarray:
    return _over_windows(np.add, np.ones(shape, np.float32), _WINDOW, "constant")


def _over_windows(combine: np.ufunc, cells: np.ndarray, side: int, beyond: str) -> np.ndarray:
    for axis in (-2, -1):
        cells = reduce(combine, shifts(cells, side // 2, axis, beyond))
    return cells
