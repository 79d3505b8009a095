"""Describe each small cell of a sample by its spectrum and the shape of its values, in no units."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from anynoise.noise.filters import of_cells, padded, quantile

CELL = 16
SIZES = 22  # the first features, which are logarithms of deviations
_KNOTS = (0.01, 0.15, 0.35, 0.55, 0.75, 0.9, 0.97, 0.998)
_TINY = np.float32(1e-30)
_TO_LUMA_AND_CHROMA = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.array([[3], [6**0.5], [18**0.5]])


@dataclass(frozen=True)
class Cells:
    """Those of a sample that vary: padding and blown highlights say nothing of the noise."""

    used: np.ndarray  # (windows, rows, columns)
    features: np.ndarray  # (cells, features)
    unit: float  # of the deviations among the features
    knots: np.ndarray  # rising: the mean brightness of each band, from the darkest cells to the brightest
    shares: np.ndarray  # (cells, knots): each cell is shared between two neighbouring bands


def describe(windows: np.ndarray, usable: np.ndarray | bool = True) -> Cells | None:
    """For float32 (windows, samples, Y, X) in whole cells; None if no `usable` one varies."""
    cells = in_cells(windows)
    used = (cells.max(-1) > cells.min(-1)).any(0) & usable
    if not used.any():
        return None
    colours = cells[:, used]
    if len(colours) == 3 and (colours[0] == colours[1]).all() and (colours[0] == colours[2]).all():
        colours = colours[:1]
    if len(colours) == 3:
        colours = np.tensordot(_TO_LUMA_AND_CHROMA.astype(np.float32), colours, 1)
    means = colours.mean(-1)
    colours -= means[..., None]
    square = colours.reshape(-1, CELL, CELL)
    powers = np.square(_cosines(CELL) @ square @ _cosines(CELL).T).reshape(colours.shape) @ _bands()
    luma, chroma = powers[0], powers[1:].sum(0)
    # From the finer bands, where the scene has least to say.
    unit = np.exp(np.log((luma + chroma)[:, 3:7].mean(1) + _TINY).mean() / 2)

    def size(power: np.ndarray) -> np.ndarray:
        return np.log(power / unit**2 + np.float32(1e-5)) / 2

    lowest = means[0] + colours[0].min(1)
    ground = np.float32(quantile(lowest, 0.05))
    peak = np.abs(colours[1:]).max((0, 2), initial=0) ** 2
    features = np.column_stack(
        [
            size(luma),
            size(_in_flattest_parts(colours[0].reshape(-1, CELL, CELL))),
            size(chroma[:, :7]) * (len(colours) == 3),
            np.full(len(luma), len(colours) == 3),
            np.log(peak / (chroma[:, 3:7].mean(1) + _TINY) + 1) / 2,
            size(_from_neighbours(cells.mean((0, -1)))[used] ** 2 * CELL**2 + luma[:, 1] / 4),
            np.arcsinh((means[0] - ground) / unit),
            np.arcsinh((lowest - ground) / unit),
            *_shapes(colours[0], 1e-3 * unit),
        ]
    )
    # The steps keep the knots apart in an image that is evenly bright.
    steps = 0.05 * unit * np.arange(len(_KNOTS))
    peaks = quantile(means[0], _KNOTS) + steps
    place = np.interp(means[0], peaks, np.arange(len(peaks)))
    shares = (1 - np.abs(place[:, None] - np.arange(len(peaks)))).clip(0)
    # A band's noise is that of all its cells, which may lie mostly to one side of its peak.
    middles = (means[0] @ shares + 0.1 * peaks) / (shares.sum(0) + 0.1)
    knots = np.maximum.accumulate(middles) + steps / 10
    return Cells(used, features.astype(np.float32), float(unit), knots, shares.astype(np.float32))


def in_cells(windows: np.ndarray) -> np.ndarray:
    """(windows, samples, Y, X) as (samples, windows, rows, columns, pixels)."""
    count, samples, height, width = windows.shape
    grid = windows.reshape(count, samples, height // CELL, CELL, width // CELL, CELL)
    return grid.transpose(1, 0, 2, 4, 3, 5).reshape(samples, count, height // CELL, width // CELL, CELL**2)


def _from_neighbours(means: np.ndarray) -> np.ndarray:
    around = padded(means, 1, 1, "edge")
    return (
        means - (around[:, :-2, 1:-1] + around[:, 2:, 1:-1] + around[:, 1:-1, :-2] + around[:, 1:-1, 2:]) / 4
    )


def _in_flattest_parts(cells: np.ndarray) -> np.ndarray:
    """Noise still shows between stars and strokes: the power in the quietest 4 × 4 blocks, at two scales."""
    fine = np.sort(_block_powers(cells))
    coarse = _block_powers(of_cells(np.add, cells, 2) / 2)
    return np.column_stack([fine[:, :4].mean(1), fine[:, 4:12].mean(1), coarse.min(1)])


def _block_powers(cells: np.ndarray) -> np.ndarray:
    """Without each block's mean, slope and curvature."""
    count = cells.shape[1] // 4
    blocks = cells.reshape(-1, count, 4, count, 4).swapaxes(2, 3).reshape(-1, 16)
    finest = np.kron(_cosines(4), _cosines(4))[np.indices((4, 4)).sum(0).ravel() > 2]
    return np.square(finest @ blocks.T).mean(0).reshape(len(cells), -1)


def _shapes(cells: np.ndarray, least: float) -> list[np.ndarray]:
    """Noise is seldom as lopsided as stars, nor as sparse as edges."""
    square = cells.reshape(-1, CELL, CELL)
    along, down = np.diff(square, axis=2), np.diff(square, axis=1)
    curvature = -(np.diff(along, axis=2)[:, 1:-1] + np.diff(down, axis=1)[:, :, 1:-1]).reshape(len(cells), -1)
    shapes = [(np.abs(along) <= least).mean((1, 2))]
    for values in (cells, curvature):
        values = values / (np.sqrt(np.square(values).mean(1, keepdims=True)) + least)
        squares = np.square(values)
        sizes = [
            np.square(squares).mean(1),
            np.sqrt(np.abs(values)).mean(1) ** 4,
            values.max(1),
            -values.min(1),
        ]
        shapes += [np.arcsinh((squares * values).mean(1)), *np.log(np.maximum(sizes, 0) + np.float32(0.01))]
    return shapes


@cache
def _cosines(side: int) -> np.ndarray:
    steps = np.arange(side)
    waves = np.cos(np.pi * np.outer(steps, steps + 0.5) / side)
    return (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)


@cache
def _bands() -> np.ndarray:
    """Weights that average over seven rings, the finest corner, and two stretches of each axis."""
    down, along = np.indices((CELL, CELL))
    rings = np.digitize(np.hypot(down, along), [0.5, 1.2, 2.1, 3.5, 5.5, 8, 11.5])
    bands = [rings == ring for ring in range(1, 8)] + [np.minimum(down, along) >= 11]
    for near, far in ((down, along), (along, down)):
        bands += [(near <= 1) & (far >= 3) & (far < 8), (near <= 2) & (far >= 8)]
    masks = np.reshape(bands, (len(bands), -1)).T
    return (masks / masks.sum(0)).astype(np.float32)
