"""Pixels that stand far from their neighbours: hot and dead pixels, cosmic rays, fireflies."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from anynoise.noise import filters
from anynoise.noise.filters import CELL, ramp

REACH = 3 * CELL
_MOST_PIXELS = 300_000


@dataclass(frozen=True)
class Spikes:
    """Single pixels of a sample that stand out. Those with wings are stars, or other small things."""

    share: float = 0.0  # of the pixels that are bright spikes with no wings
    stuck: tuple[float, float] = (
        0.0,
        0.0,
    )  # from 0 to 1: that spikes at the lowest and highest value are faults


def measure_spikes(windows: np.ndarray, ends: tuple[float, float], step: float) -> Spikes:
    """`ends` are the lowest and the highest value, and `step` the least difference between two."""
    if min(windows.shape[-2:]) < CELL:
        return Spikes()
    windows = windows[..., : max(CELL, _MOST_PIXELS * windows.shape[-2] // windows.size), :]
    beside = list(filters.neighbours(windows))
    lower, upper = np.minimum(*beside[:2]), np.maximum(*beside[:2])
    low, high = np.minimum(*beside[2:]), np.maximum(*beside[2:])
    middle = np.maximum(lower, low), np.minimum(upper, high)
    rest = windows - (middle[0] + middle[1]) / 2
    spread = np.maximum(upper, high) - np.minimum(lower, low)
    sample = np.abs(rest.ravel()[::7])[spread.ravel()[::7] > 0]
    least = max(8 * float(filters.quantile(sample, 0.5)) if sample.size else 0, 4 * step)
    stuck, share = [], 0.0
    for sign, end in zip((-1, 1), ends, strict=True):
        found = sign * rest > np.maximum(least, 2 * spread)
        count, alone = int(np.count_nonzero(found)), 0.0
        if count:
            # A point of light raises its neighbours above the pixels beyond them.
            further = [side for axis in (-2, -1) for side in filters.shifts(windows, 3, axis)[::6]]
            near, far = (np.mean([side[found] for side in sides], 0) for sides in (beside, further))
            wings = float(np.median((near - far) / rest[found]))
            alone = ramp(wings, 0.02 + 0.1 / count**0.5, 0.01) * ramp(count, 2, 6)
        at_end = windows[found] == end
        # Noise that is clipped has many more pixels there, which do not stand out.
        unclipped = ramp(filters.share(at_end, (windows == end) & (sign * rest > 0)), 0.1, 0.25)
        stuck.append(alone * unclipped * ramp(filters.share(at_end, found), 0.4, 0.7))
        share = alone * count / found.size
    return Spikes(float(share), (stuck[0], stuck[1]))


def stuck_pixels(pixels: np.ndarray, ends: tuple[float, float], weights: tuple[float, float]) -> np.ndarray:
    """How far those at the lowest or the highest value lie from their neighbours."""
    weight = sum(np.float32(w) * (pixels == np.float32(end)) for w, end in zip(weights, ends, strict=True))
    rough = np.where(weight, filters.median_around(pixels, 1), pixels)
    rough = np.where(weight, filters.median_around(rough, 1), pixels)
    return weight * (pixels - reduce(np.add, filters.neighbours(rough)) / 4) * (rough != pixels)


def any_outliers(pixels: np.ndarray, step: float) -> np.ndarray:
    """The excess of all that is too sharp for optics, in whole cells. A star some pixels wide stays."""
    narrow, middle, wide = (filters.median_around(pixels, reach) for reach in (1, 2, 4))
    rest, excess = pixels - middle, pixels - wide
    deviation = np.maximum(_deviation(rest), step) + np.float32(1e-30)
    # Much of a resolved peak survives a narrow median, and its wings survive a wider one.
    room = np.minimum(*(np.sign(rest) * k * (some - wide) for k, some in ((2, narrow), (8, middle))))
    cores = ((np.abs(rest) - (room - 2 * deviation).clip(0)) / deviation - 3.5).clip(0, 1)
    bright = cores * (rest > 0)
    for least in 1.5, 3:  # A spot's rim goes with it.
        bright = np.maximum(
            bright, filters.around(np.maximum, bright) * (excess / deviation - least).clip(0, 1)
        )
    return excess * np.maximum(cores, bright)


def _deviation(rest: np.ndarray) -> np.ndarray:
    rows, columns = (side // CELL for side in rest.shape[-2:])
    cells = np.abs(rest).reshape(-1, rows, CELL, columns, CELL).swapaxes(2, 3).reshape(-1, CELL**2)
    # Two thirds of a normal variable lie within one deviation.
    typical = np.sort(cells)[:, 2 * CELL**2 // 3].reshape(*rest.shape[:-2], rows, columns)
    return filters.enlarged(filters.mean_around(typical))
