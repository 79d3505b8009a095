"""`anynoise.estimate_noise`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from anynoise.engine import Settings, denoise
from anynoise.inspection.opening import image_of_array
from anynoise.inspection.series import Series, series_of
from anynoise.models.loading import ModelChoice
from anynoise.noise.measuring import NoiseEstimate, measure

# A megapixel tells as much as a whole volume would.
_WINDOWS = 16


def estimate_noise(
    image: ArrayLike,
    *,
    axes: str | None = None,
    alpha: bool = False,
    nodata: float | None = None,
    model: ModelChoice = "default",
) -> NoiseEstimate:
    """Measure an image's noise, in its own units, on about a megapixel sampled from all of it.

    Parameters
    ----------
    image, axes, alpha, nodata
        As for `anynoise.denoise`.
    model : str or path
        The model that tells noise from signal. Noise that it takes for signal is not counted.

    Returns
    -------
    anynoise.noise.NoiseEstimate
        With several channels, it describes the noisiest, and its `channels` describe each.

    Examples
    --------
    >>> 11 < estimate_noise(np.random.default_rng(0).normal(7000, 12, (128, 128))).sigma < 13
    True
    """
    settings = Settings(model=model, nodata=nodata)
    estimates = estimate_channels(
        series_of(image_of_array(image, axes, alpha).also_missing(nodata)), settings
    )
    noisiest = max(estimates, key=lambda estimate: estimate.sigma)
    return replace(noisiest, channels=tuple(estimates)) if len(estimates) > 1 else noisiest


def estimate_channels(channels: Sequence[Series], settings: Settings) -> list[NoiseEstimate]:
    most = max(2, _WINDOWS // len(channels))
    return [estimate_windows(channel.windows(most), settings) for channel in channels]


def estimate_windows(windows: Sequence[np.ndarray], settings: Settings) -> NoiseEstimate:
    """Only the model and the threads of `settings` count."""
    plain = {"axes": "SYX", "model": settings.model, "threads": settings.threads}
    return measure(windows, [denoise(window, **plain) for window in windows])  # type: ignore[arg-type]
