"""From a noise's level and grain to the figures that a model is told."""

import math

import numpy as np

# Beyond this, neighbours differ by less than a network can notice.
_COARSEST = 30


def told(level: float, grain: float | None) -> np.ndarray:
    """For every cell alike, as nn/told.py takes it. The bounds keep float32 from reaching 0 or infinity."""
    level = min(max(level, 1e-30), 1e30)
    return np.array([level, level * pooled_share(grain or 0)], np.float32).reshape(1, 2, 1, 1)


def pooled_share(grain: float) -> float:
    """The deviation of 4 × 4 means over that of the pixels, for white noise under a Gaussian blur."""
    sigma = min(max(grain, 0.1), _COARSEST)
    taps = np.exp(-0.5 * (np.arange(-math.ceil(4 * sigma), math.ceil(4 * sigma) + 1) / sigma) ** 2)
    return float(np.sum(np.convolve(taps, np.full(4, 0.25)) ** 2) / np.sum(taps**2))
