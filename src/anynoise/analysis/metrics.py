"""PSNR and SSIM of one image, as the denoising literature computes them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from anynoise.errors import InputError

SSIM_WINDOW = 11
_BELL = np.exp(-0.5 * ((np.arange(SSIM_WINDOW) - SSIM_WINDOW // 2) / 1.5) ** 2)


def psnr(estimate: ArrayLike, clean: ArrayLike, *, peak: float = 1.0, clip: bool = True) -> float:
    """Peak signal-to-noise ratio of one image in dB, with no border cut. Infinite for a perfect estimate.

    Parameters
    ----------
    peak : float
        The data's full range, such as 255.
    clip : bool
        Clip the estimate to [0, peak] first.

    Examples
    --------
    >>> round(psnr([[0.6, 0.4]], [[0.5, 0.5]]), 6)
    20.0
    """
    first, second = _scaled(estimate, clean, peak, clip)
    with np.errstate(divide="ignore"):
        return float(-10 * np.log10(np.mean((first - second) ** 2)))


def ssim(estimate: ArrayLike, clean: ArrayLike, *, peak: float = 1.0, clip: bool = True) -> float:
    """Structural similarity (Wang et al., 2004) of one (height, width[, channels]) image.

    The window is an 11×11 Gaussian of σ = 1.5, the covariance is the population's, and channels are
    averaged. `peak` and `clip` are as for `psnr`.
    """
    first, second = _scaled(estimate, clean, peak, clip)
    if first.ndim not in (2, 3) or min(first.shape[:2]) < SSIM_WINDOW:
        raise InputError(
            f"SSIM needs (height, width[, channels]) with sides of 11 or more, not {first.shape}."
        )
    mean_a, mean_b = _blur(first), _blur(second)
    squares, cross = mean_a**2 + mean_b**2, mean_a * mean_b
    variances, covariance = _blur(first**2 + second**2) - squares, _blur(first * second) - cross
    luminance = (2 * cross + 0.01**2) / (squares + 0.01**2)
    return float(np.mean(luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2)))


def _blur(image: NDArray[np.float64]) -> NDArray[np.float64]:
    for axis in (0, 1):
        image = np.einsum("...k,k", sliding_window_view(image, SSIM_WINDOW, axis=axis), _BELL / _BELL.sum())
    return image


def _scaled(
    estimate: ArrayLike, clean: ArrayLike, peak: float, clip: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if not 0 < peak < np.inf:
        raise InputError(f"peak must be a positive number, not {peak}.")
    first, second = np.asarray(estimate, np.float64) / peak, np.asarray(clean, np.float64) / peak
    if first.shape != second.shape or first.size == 0:
        raise InputError(f"Cannot compare images of shapes {first.shape} and {second.shape}.")
    return (first.clip(0, 1) if clip else first), second
