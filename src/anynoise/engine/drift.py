"""Line a plane's neighbours up with it, block by block.

Shifts are whole pixels, since interpolating would blur the picture and correlate its noise. The
blocks lie on the plane's own grid, so tiles have no say in them.
"""

import numpy as np

from anynoise.engine.missing import Nodata, find_missing
from anynoise.engine.tiling import Region, all_of, tiles, within

BLOCK = 64
FURTHEST = 8

# A shift must lower the mismatch by this fraction over the block's side, which noise alone seldom does.
_EVIDENCE = 12.0


def find_shifts(plane: np.ndarray, others: list[np.ndarray], nodata: Nodata) -> np.ndarray:
    """Where each block of a Y×X plane lies in the others: (others, block row, block column, 2)."""
    shifts = np.zeros((len(others), *(-(-side // BLOCK) for side in plane.shape), 2), int)
    for row, column in np.ndindex(shifts.shape[1:3]):
        # A last, partial block is measured on a whole one.
        rows, columns = (
            slice(max(0, min(number * BLOCK, side - BLOCK)), min((number + 1) * BLOCK, side))
            for number, side in zip((row, column), plane.shape, strict=True)
        )
        around = np.stack([_cut(frame, (rows, columns), FURTHEST + 1) for frame in (plane, *others)])
        shifts[:, row, column] = _best_shifts(_smoothed(around, nodata))
    return shifts


def shifted(
    other: np.ndarray, shifts: np.ndarray, window: Region, stand_in: np.ndarray, nodata: Nodata
) -> np.ndarray:
    """A window of a neighbour, lined up. `stand_in` gives the pixels that it lacks."""
    out = stand_in.copy()
    for block in tiles(all_of(other.shape), (BLOCK, BLOCK)):
        shift = shifts[block[0].start // BLOCK, block[1].start // BLOCK]
        rows, columns = (
            slice(max(a.start, b.start, -step), min(a.stop, b.stop, side - step))
            for a, b, step, side in zip(block, window, shift, other.shape, strict=True)
        )
        if rows.start < rows.stop and columns.start < columns.stop:
            down, right = shift
            pixels = other[rows.start + down : rows.stop + down, columns.start + right : columns.stop + right]
            missing = find_missing(pixels, nodata)
            np.copyto(out[within((rows, columns), window)], pixels, where=missing is None or ~missing)
    return out


def _cut(plane: np.ndarray, region: Region, margin: int) -> np.ndarray:
    rows, columns = (
        np.abs(np.arange(span.start - margin, span.stop + margin)).clip(0, 2 * (side - 1))
        for span, side in zip(region, plane.shape, strict=True)
    )
    height, width = plane.shape
    return plane[
        np.ix_(np.minimum(rows, 2 * height - 2 - rows), np.minimum(columns, 2 * width - 2 - columns))
    ]


def _smoothed(frames: np.ndarray, nodata: Nodata) -> np.ndarray:
    """In units of the peak, about zero, and a pixel smaller all round."""
    missing = find_missing(frames, nodata)
    valid = np.ones(frames.shape, bool) if missing is None else ~missing
    x = np.where(valid, frames, 0).astype(np.float64)
    x /= np.abs(x).max() or 1
    x -= valid * (x.sum((1, 2), keepdims=True) / valid.sum((1, 2), keepdims=True).clip(1))
    x = x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]
    return x[:, :, :-2] + 2 * x[:, :, 1:-1] + x[:, :, 2:]


def _best_shifts(frames: np.ndarray) -> np.ndarray:
    """The shifts at which the other frames differ least from the first, brightness apart."""
    span, shape = 2 * FURTHEST + 1, frames.shape[1:]
    block, others = frames[0, FURTHEST:-FURTHEST, FURTHEST:-FURTHEST], frames[1:]
    block = block - block.mean()
    spectrum = np.fft.rfft2(others) * np.fft.rfft2(block, shape).conj()
    products = np.fft.irfft2(spectrum, shape)[:, :span, :span]
    energy = (block**2).sum() + _box_sums(others**2, span) - _box_sums(others, span) ** 2 / block.size
    # The floor keeps rounding error from choosing between perfect matches.
    mismatch = energy - 2 * products + 1e-9 * energy.max((1, 2), keepdims=True) + 1e-24
    mismatch[:, FURTHEST, FURTHEST] /= 1 + _EVIDENCE / np.sqrt(block.size)
    best = mismatch.reshape(len(others), -1).argmin(1)
    return np.stack(np.divmod(best, span), 1) - FURTHEST


def _box_sums(x: np.ndarray, count: int) -> np.ndarray:
    """Sums over the `count` × `count` largest boxes that fit in each frame."""
    for _ in range(2):
        steps = np.cumsum(x[:, 1 - count :] - x[:, : count - 1], 1)
        first = x[:, : 1 - count].sum(1, keepdims=True)
        x = np.concatenate([first, first + steps], 1).swapaxes(1, 2)
    return x
