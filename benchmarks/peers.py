"""Our models and their peers behind one signature: (noisy, the noise's true deviation) to a clean picture.

Pictures are floats from 0 to 1, (Y, X) or (Y, X, 3). Only BM3D and non-local means use the deviation.
"""

from collections.abc import Callable
from pathlib import Path

import bm3d
import numpy as np
import pyoidn
from skimage.restoration import denoise_nl_means

import anynoise
from anynoise.models.cores import usable_cores

Denoiser = Callable[[np.ndarray, float], np.ndarray]


def ours(model: str | Path) -> Denoiser:
    return lambda noisy, sigma: anynoise.denoise(noisy, model=model)


def open_image_denoise(noisy: np.ndarray, sigma: float) -> np.ndarray:
    if noisy.ndim == 2:
        return open_image_denoise(np.dstack([noisy] * 3), sigma).mean(2)
    return pyoidn.denoise(np.ascontiguousarray(noisy), quality="high")


def non_local_means(noisy: np.ndarray, sigma: float) -> np.ndarray:
    colour = -1 if noisy.ndim == 3 else None
    return denoise_nl_means(noisy, 5, 6, 0.6 * sigma, sigma=sigma, channel_axis=colour)


def block_matching(noisy: np.ndarray, sigma: float) -> np.ndarray:
    profile = bm3d.BM3DProfile()
    profile.num_threads = usable_cores()
    return (bm3d.bm3d_rgb if noisy.ndim == 3 else bm3d.bm3d)(noisy, sigma, profile)


def denoisers(idf_weights: Path) -> dict[str, Denoiser]:
    return {
        "default": ours("default"),
        "fast": ours("fast"),
        "OIDN": open_image_denoise,
        "IDF": ours(idf_weights),
        "NLM": non_local_means,
        "BM3D": block_matching,
    }
