"""Our models and their peers behind one signature. The blur, NLM and BM3D use the reference."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter, median_filter, uniform_filter1d
from scipy.stats import median_abs_deviation
from skimage.restoration import denoise_nl_means

import anynoise
from anynoise.models import load_model
from anynoise.models.cores import usable_cores
from benchmarks.results import noise2void
from benchmarks.results.trials import Images, Trial

MODELS = ("default", "fast")
# Brightness, and two opposed pairs of colours, as BM3D uses them. The rows are orthonormal.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


@dataclass(frozen=True)
class Method:
    """`version` keys the cached results: change a peer's when you change what it does."""

    name: str
    version: str
    denoise: Callable[[Trial], Images]


def ours(model: str, name: str = "", **settings: Any) -> Method:
    def denoise(trial: Trial) -> Images:
        spots = {"outliers": "remove"} if trial.spots else {}
        return [anynoise.denoise(noisy, model=model, **settings, **spots) for noisy in trial.noisy]

    return Method(name or f"`{model}`", f"{digest(model)} {_our_code()} {settings}", denoise)


def published(weights: Path) -> Method:
    def denoise(trial: Trial) -> Images:
        return [anynoise.denoise(noisy, model=weights) for noisy in trial.noisy]

    return Method(weights.stem, weights.name, denoise)


def digest(model: str) -> str:
    return f"{model}@{load_model(model).info.digest}"


@cache
def _our_code() -> str:
    """The steps around the network change a result as much as its weights do."""
    package, key = Path(anynoise.__file__).parent, hashlib.sha256()
    for part in ("engine", "noise"):
        for path in sorted((package / part).rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                key.update(path.read_bytes())
    return key.hexdigest()


def without_spots(noisy: np.ndarray) -> np.ndarray:
    """Pixels over four deviations above the median of 5 × 5 are replaced by it."""
    median = median_filter(noisy, 5)
    excess = noisy - median
    return np.where(excess > 4 * median_abs_deviation(excess, None, scale="normal"), median, noisy)


def _inputs(trial: Trial) -> Images:
    return [without_spots(noisy) for noisy in trial.noisy] if trial.spots else trial.noisy


def _each(denoise: Callable[[np.ndarray, np.ndarray], np.ndarray], trial: Trial) -> Images:
    return [denoise(noisy, clean) for noisy, clean in zip(_inputs(trial), trial.clean, strict=True)]


def tuned_blur(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    blurs = (gaussian_filter(noisy, width, axes=(0, 1)) for width in np.geomspace(0.2, 8, 40))
    return min(blurs, key=lambda blurred: np.mean((blurred - clean) ** 2))


def non_local_means(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    sigma, colour = float(np.std(noisy - clean)), -1 if noisy.ndim == 3 else None
    return denoise_nl_means(noisy, 5, 6, 0.6 * sigma, sigma=sigma, channel_axis=colour)


def noise_law(noisy: np.ndarray, clean: np.ndarray) -> tuple[float, float]:
    """The slope of the noise's variance against the signal, and its value at the darkest level."""
    bands = np.array_split(np.argsort(clean, None), 16)
    levels = np.array([clean.flat[band].mean() for band in bands]) - clean.min()
    variances = np.array([np.var(noisy.flat[band] - clean.flat[band]) for band in bands])
    slope, least = np.polyfit(levels, variances, 1, w=1 / (variances + variances.mean() / 10))
    return float(slope), max(float(least), 0)


def stabilised_block_matching(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """Within Anscombe's transform, where the noise's variance at least doubles from dark to bright."""
    slope, least = noise_law(noisy, clean)
    if slope * np.ptp(clean) <= least:
        return block_matching(noisy, clean)
    zero = float(clean.min()) - least / slope
    root = np.sqrt(np.maximum(noisy - zero + 3 / 8 * slope, 0))
    return block_matching(root, np.sqrt(clean - zero + slope / 8)) ** 2 - slope / 8 + zero


def block_matching(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """Told the spectrum of the noise: with its deviation alone, BM3D loses 4 dB on a widefield image."""
    import bm3d

    np.trapz = np.trapezoid  # noqa: NPY201 (bm4d 4.2.5 calls it, and NumPy has dropped it)
    profile = bm3d.BM3DProfile()
    profile.num_threads = usable_cores()
    rotation = OPPONENT if noisy.ndim == 3 else np.eye(1)
    low, span = clean.min(), np.ptp(clean)  # Its thresholds are for pictures from 0 to 1.
    y, x = ((np.atleast_3d(image) - low) / span @ rotation.T for image in (noisy, clean))
    power = np.abs(np.fft.fft2(y - x - (y - x).mean((0, 1)), axes=(0, 1))) ** 2
    spectrum = gaussian_filter(power, np.divide(y.shape[:2], 64), mode="wrap", axes=(0, 1))
    result = np.atleast_3d(bm3d.bm3d(y.squeeze(), spectrum.squeeze(), profile))
    return (result @ rotation * span + low).squeeze()


def open_image_denoise(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    import pyoidn

    if noisy.ndim == 2:
        return open_image_denoise(np.dstack([noisy] * 3), clean).mean(2)
    return pyoidn.denoise(np.ascontiguousarray(noisy), quality="high")


NOISY = Method("Noisy", "as given", lambda trial: trial.noisy)
BLUR = Method("Tuned blur", "blur 1", partial(_each, tuned_blur))
NLM = Method("NLM", "NLM 1", partial(_each, non_local_means))
BM3D = Method("BM3D", "BM3D 2", partial(_each, stabilised_block_matching))
OIDN = Method("OIDN", "OIDN 1", partial(_each, open_image_denoise))
N2V = Method(
    "Noise2Void", f"N2V 2 {noise2void.STEPS}", lambda trial: noise2void.train_and_denoise(_inputs(trial))
)
MEAN_OF_3 = Method(
    "A mean of 3 frames", "mean 1", partial(_each, lambda y, _: uniform_filter1d(y, 3, axis=0))
)
