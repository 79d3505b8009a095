"""Missing pixels (NaN, Inf and `nodata`): finding them, and filling them for the model to see."""

import numpy as np

Nodata = tuple[tuple[float, float], ...]  # ranges of values that mark a pixel as missing, ends included


def find_missing(pixels: np.ndarray, nodata: Nodata) -> np.ndarray | None:
    """Their mask, or None when there are none. A complex pixel is missing if either part is."""
    missing = ~np.isfinite(pixels) if pixels.dtype.kind in "fc" else None
    for part in (pixels.real, pixels.imag) if pixels.dtype.kind == "c" else (pixels,):
        for ends in nodata:
            marked = is_between(part, *ends)
            missing = marked if missing is None else missing | marked
    return missing if missing is not None and missing.any() else None


def is_between(pixels: np.ndarray, *ends: float) -> np.ndarray:
    # A Python number takes the pixels' precision, so -9999.9 matches its float32 self.
    low, high = (end.item() if isinstance(end, np.generic) else end for end in ends)
    with np.errstate(over="ignore"):
        return pixels == low if low == high else (low <= pixels) & (pixels <= high)


def fill(pixels: np.ndarray, missing: np.ndarray, radius: int) -> np.ndarray:
    """Mirror valid pixels into the gaps of (samples, Y, X), up to `radius` deep.

    A mirror keeps the noise, where a smooth fill would make the model think that there is less
    of it near the gap. No pixel looks further than twice the radius, so tiles agree.
    """
    pixels, missing = pixels.copy(), missing.copy()
    depth, step = 0, 16  # Shallower first steps copy the same few pixels along a slanted edge.
    while depth < radius and missing.any():
        step = min(step, radius - depth)
        _mirror_rows(pixels, missing, step)
        _mirror_rows(pixels.swapaxes(1, 2), missing.swapaxes(1, 2), step)
        depth, step = depth + step, 4 * step
    # What is left is too far from any valid pixel to change it; it need only be finite.
    if missing.any():
        pixels[missing] = pixels.flat[np.argmin(missing)] if not missing.all() else 0
    return pixels


def _mirror_rows(pixels: np.ndarray, missing: np.ndarray, depth: int) -> None:
    sample, row = np.nonzero(missing.any(2) & ~missing.all(2))
    gaps = missing[sample, row]
    width = gaps.shape[1]
    far = width + depth + 1
    columns = np.arange(width, dtype=np.int32)
    before = np.maximum.accumulate(np.where(gaps, -far, columns), 1)
    after = np.minimum.accumulate(np.where(gaps, 2 * far, columns)[:, ::-1], 1)[:, ::-1]
    line, column = np.nonzero(gaps & ((columns - before <= depth) | (after - columns <= depth)))
    before, after = before[line, column], after[line, column]
    leftward = column - before <= after - column
    edge = np.where(leftward, before, after)
    source = np.clip(2 * edge - column + np.where(leftward, 1, -1), 0, width - 1)
    source = np.where(gaps[line, source], edge, source)
    pixels[sample[line], row[line], column] = pixels[sample[line], row[line], source]
    missing[sample[line], row[line], column] = False
