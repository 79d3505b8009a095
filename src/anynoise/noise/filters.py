"""Small filters over the last two axes. Each looks only as far as it says, so tiles agree."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CELL = 8
_VALUES_IN_CACHE = 2**17


def ramp(value: float, start: float, end: float) -> float:
    """From 0 at `start` to 1 at `end`. In place of a threshold, so that like frames are treated alike."""
    return min(max(float((value - start) / (end - start)), 0.0), 1.0)


def share(part: np.ndarray, whole: np.ndarray) -> float:
    """How many of one mask are set, over how many of another."""
    return int(np.count_nonzero(part)) / max(int(np.count_nonzero(whole)), 1)


def quantile(values: np.ndarray, shares: float | Sequence[float]) -> Any:
    """Of all the values, in float64. `np.quantile` takes ten times as long for a few of them."""
    ranked = np.sort(values, None)
    places = np.multiply(shares, len(ranked) - 1)
    below, above = (ranked[pick(places).astype(int)].astype(float) for pick in (np.floor, np.ceil))
    return below + places % 1 * (above - below)


def bands(pixels: np.ndarray) -> list[tuple[Any, ...]]:
    """Indices of a few rows at a time, which stay in the cache through several steps."""
    rows = pixels.shape[-2]
    step = max(1, _VALUES_IN_CACHE * rows // max(pixels.size, 1))
    return [np.s_[..., top : top + step, :] for top in range(0, rows, step)]


def padded(pixels: np.ndarray, rows: int, columns: int, mode: str = "reflect") -> np.ndarray:
    return _widened(_widened(pixels, rows, -2, mode), columns, -1, mode)


def _widened(pixels: np.ndarray, reach: int, axis: int, mode: str) -> np.ndarray:
    """As `np.pad` does it, which takes several times as long for a small plane."""
    if mode == "constant":
        *outer, rows, columns = pixels.shape
        before = after = np.zeros(
            (*outer, *((rows, reach) if axis == -1 else (reach, columns))), pixels.dtype
        )
    else:
        rims = _rims(pixels.shape[axis], reach, mode)
        before, after = (pixels[..., rim] if axis == -1 else pixels[..., rim, :] for rim in rims)
    shape = list(pixels.shape)
    shape[axis] += 2 * reach
    return np.concatenate([before, pixels, after], axis, np.empty(shape, pixels.dtype))


@lru_cache(256)
def _rims(length: int, reach: int, mode: str) -> tuple[np.ndarray, np.ndarray]:
    places = np.pad(np.arange(length), reach, mode)  # type: ignore[call-overload]
    return places[:reach].copy(), places[reach + length :].copy()


def shifts(pixels: np.ndarray, reach: int, axis: int, mode: str = "reflect") -> list[np.ndarray]:
    """The pixels moved by each step from -`reach` to `reach`, along the axis -2 or -1."""
    wider, length = _widened(pixels, reach, axis, mode), pixels.shape[axis]
    spans = (slice(at, at + length) for at in range(2 * reach + 1))
    return [wider[..., span] if axis == -1 else wider[..., span, :] for span in spans]


def around(combine: np.ufunc, pixels: np.ndarray, reach: int = 1) -> np.ndarray:
    """The sum, the least or the greatest in a square."""
    for axis in (-2, -1):
        pixels = reduce(combine, shifts(pixels, reach, axis, "symmetric"))
    return pixels


def mean_around(pixels: np.ndarray, reach: int = 1) -> np.ndarray:
    return around(np.add, pixels, reach) / (2 * reach + 1) ** 2


def neighbours(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """The four that share a side."""
    for axis in (-2, -1):
        yield from shifts(pixels, 1, axis)[::2]


def median_around(pixels: np.ndarray, reach: int) -> np.ndarray:
    """The median of the columns' medians, which is near that of the square and far cheaper."""
    for axis in (-2, -1):
        values = shifts(pixels, reach, axis)
        for last in range(2 * reach, reach - 1, -1):
            for at in range(last):
                pair = values[at : at + 2]
                values[at : at + 2] = np.minimum(*pair), np.maximum(*pair)
        pixels = values[reach]
    return pixels


def in_whole_cells(pixels: np.ndarray) -> np.ndarray:
    padding = [*[(0, 0)] * (pixels.ndim - 2), *((0, -side % CELL) for side in pixels.shape[-2:])]
    return np.pad(pixels, padding, "reflect") if any(after for _, after in padding) else pixels


def of_cells(combine: np.ufunc, pixels: np.ndarray, side: int = CELL) -> np.ndarray:
    """The sum, the least or the greatest of each cell. The sides hold whole cells."""
    rows = combine.reduce(pixels.reshape(*pixels.shape[:-2], -1, side, pixels.shape[-1]), -2)
    return reduce(combine, (rows[..., at::side] for at in range(side)))


def cell_means(pixels: np.ndarray, side: int = CELL) -> np.ndarray:
    return of_cells(np.add, pixels, side) / side**2


def by_cell(pixels: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A view of contiguous pixels, and the cells in a shape that broadcasts over it."""
    return pixels.reshape(*pixels.shape[:-2], -1, CELL, pixels.shape[-1]), cells.repeat(CELL, -1)[
        ..., None, :
    ]


def enlarged(cells: np.ndarray, side: int = CELL) -> np.ndarray:
    """From cells to pixels, linearly between their centres."""
    steps = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    weights = np.stack([(-steps).clip(0), 1 - np.abs(steps), steps.clip(0)])
    taller = _widened(cells, 1, -2, "edge")
    wide = (np.stack(shifts(taller, 1, -1, "edge"), -1) @ weights).reshape(*taller.shape[:-1], -1)
    threes = sliding_window_view(wide, 3, -2).swapaxes(-1, -2)
    return (weights.T @ threes).reshape(*cells.shape[:-2], -1, wide.shape[-1])


def widely_blurred(pixels: np.ndarray) -> np.ndarray:
    """Much like a Gaussian blur of 8 pixels. It reaches three cells, and keeps the sum."""
    cells = cell_means(pixels, 4)
    for reach in (2, 1, 1):
        cells = mean_around(cells, reach)
    return enlarged(cells, 4)
