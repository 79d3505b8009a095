"""Rebuild a pyramid's smaller levels from the denoised plane."""

import numpy as np

_BAND_VALUES = 1 << 21


def shrink(plane: np.ndarray, length: int, width: int, nodata: float | None) -> np.ndarray:
    """Average a page, shaped as in `Coding`, over blocks. Missing pixels do not count."""
    rows, columns = _edges(plane.shape[2], length), _edges(plane.shape[3], width)
    small = np.empty((*plane.shape[:2], length, width, plane.shape[4]), plane.dtype)
    step = max(1, _BAND_VALUES * length // plane.size)
    for top in range(0, length, step):
        edges = rows[top : top + step + 1]
        band = plane[:, :, edges[0] : edges[-1]]
        valid = np.isfinite(band) if nodata is None else np.isfinite(band) & (band != nodata)
        sums, counts = (
            np.add.reduceat(np.add.reduceat(values, edges[:-1] - edges[0], axis=2), columns[:-1], axis=3)
            for values in (
                np.where(valid, band, 0).astype(np.result_type(band, float)),
                valid.astype(np.int32),
            )
        )
        means = sums / np.maximum(counts, 1)
        corners = band[:, :, edges[:-1] - edges[0]][:, :, :, columns[:-1]]
        means = np.rint(means) if plane.dtype.kind in "biu" else means
        small[:, :, top : top + step] = np.where(counts > 0, means.astype(plane.dtype), corners)
    return small


def _edges(large: int, small: int) -> np.ndarray:
    """The level covers the same extent as the plane, even where the sizes do not divide."""
    return np.arange(small + 1) * large // small
