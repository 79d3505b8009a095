"""Between the image's own values and the float32 that a model takes."""

import math
import warnings

import numpy as np

from anynoise.errors import AnynoiseWarning

Limits = tuple[float, float]

# Leaves float32 room on both sides: for sums above, and for faint detail beside an outlier below.
_PEAK_EXPONENT = 20
_FEW_LEVELS = 10


def working_type(dtype: np.dtype) -> np.dtype:
    """The narrowest float that holds every value of the type."""
    return np.promote_types(dtype, np.float32)


def normalise(pixels: np.ndarray, units: str) -> tuple[np.ndarray, float]:
    """Finite pixels as a model takes them, and the factor that they were multiplied by."""
    work = pixels.astype(working_type(pixels.dtype), order="C")
    factor = 1.0
    if units == "any":
        if pixels.dtype.kind == "f":
            # A power of two scales exactly.
            exponent = _PEAK_EXPONENT - int(np.frexp(max(-work.min(), work.max()))[1])
            factor = 2.0 ** min(exponent, 100 if work.itemsize == 4 else 1000)
            work *= factor
        typical = _sparse_sample(work)
        work -= np.partition(typical, len(typical) // 2)[len(typical) // 2]
    elif pixels.dtype.kind != "f":
        factor = 1 / np.iinfo(pixels.dtype).max
        work *= factor
    return work.astype(np.float32, copy=False), factor


def store(values: np.ndarray, out: np.ndarray, limits: Limits | None = None) -> None:
    """Write finite floats into `out`, rounded and saturated, never wrapped. `values` is spent."""
    if out.dtype.kind == "f":
        high = min(np.finfo(out.dtype).max, np.finfo(values.dtype).max)
        np.clip(values, -high, high, out=values)
    else:
        values = values.astype(np.promote_types(values.dtype, working_type(out.dtype)), copy=False)
        kind = np.iinfo(out.dtype)
        # The largest 64-bit integers round up, out of range, as floats.
        top = kind.max if kind.bits < 64 else math.nextafter(kind.max, 0)
        low, high = limits or (kind.min, top)
        np.clip(np.rint(values, out=values), max(low, kind.min), min(high, top), out=values)
    # Sample by sample, the inner loop runs along a row instead of across three colours.
    for sample, target in zip(values, out, strict=True):
        target[...] = sample


def avoid(
    nodata: float, out: np.ndarray, collided: np.ndarray, original: np.ndarray, limits: Limits | None
) -> None:
    """Move valid results that landed on `nodata` one step back towards where they came from."""
    upward = original[collided] > nodata
    if out.dtype.kind == "f":
        out[collided] = np.nextafter(out[collided], np.where(upward, np.inf, -np.inf).astype(out.dtype))
    else:
        low, high = limits or (np.iinfo(out.dtype).min, np.iinfo(out.dtype).max)
        out[collided] = np.where(
            (upward | (nodata <= low)) & (nodata < high), out[collided] + 1, out[collided] - 1
        )


def warn_of_rounding(image: np.ndarray, nodata: float | None) -> None:
    values = _sparse_sample(image)
    values = values[np.isfinite(values) & (values != nodata)]
    if values.size and 0 < np.ptp(np.quantile(values.astype(float), [0.001, 0.999])) <= _FEW_LEVELS:
        warnings.warn(
            "The image spans only a few integer levels, so rounding the result loses most of the gain. "
            'Use --dtype float32 (dtype="float32") to keep the fractions.',
            AnynoiseWarning,
            stacklevel=4,
        )


def _sparse_sample(array: np.ndarray) -> np.ndarray:
    return array.flat[:: (array.size // 4099) | 1]
