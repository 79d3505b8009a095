"""The front door for arrays."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from anynoise.engine.arrays import denoise_array
from anynoise.engine.axes import guess_axes
from anynoise.engine.settings import Settings
from anynoise.models.loading import ModelChoice


def denoise(
    image: ArrayLike,
    *,
    axes: str | None = None,
    model: ModelChoice = "default",
    strength: float = 1.0,
    colour_only: bool = False,
    across: str | None = None,
    alpha: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    tile: int | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
) -> np.ndarray:
    """Remove noise of unknown kind and level.

    Parameters
    ----------
    image : array_like
        In any units. Never modified. NaN, Inf and masked pixels stay as they are.
    axes : str, optional
        A letter for each dimension, such as "TYX". ``S`` holds a picture's colour samples, which
        are denoised together; every other axis but ``Y`` and ``X`` is a stack of separate planes.
        If omitted, a last axis of 3 is ``S``, and one of 1, 2 or 4 is separate channels.
    model : str, path or torch.nn.Module
        A bundled model's name, a model file, published IDF or DnCNN weights, or a network of your own.
    strength : float
        0 returns the input; 1 removes all the noise found.
    colour_only : bool
        Remove colour noise, and leave the luma as it is.
    across : "T" or "Z", optional
        Let the three planes on either side along this axis help each plane. Without `axes`, a lone
        leading axis is taken to be it.
    alpha : bool
        The last sample is transparency, and is left alone.
    nodata : float, optional
        A value that marks padding. Such pixels are kept, and no other pixel takes the value.
    dtype : data-type, optional
        The result's type, if not the image's. Values are not rescaled.
    tile : int, optional
        The side of a tile. By default tiles are as large as `memory` allows.
    memory : int or str, optional
        Working memory beyond the image and the result, such as "256MB". The default is 1 GB.
    threads : int, optional
        By default, every core that the process may use.

    Returns
    -------
    numpy.ndarray
        Same shape, dtype and units as `image`. Integers are rounded and saturated.

    Examples
    --------
    >>> denoise(np.full((2, 2), 7, np.uint16)).tolist()
    [[7, 7], [7, 7]]
    """
    settings = Settings(
        model=model,
        strength=strength,
        colour_only=colour_only,
        across=across,
        nodata=nodata,
        dtype=dtype,
        tile=tile,
        memory=memory,
        threads=threads,
    )
    array = np.asarray(image)
    axes = guess_axes(array.shape) if axes is None else axes
    if isinstance(image, np.ma.MaskedArray):
        return _denoise_masked(image, axes, settings, alpha)
    return denoise_array(array, axes, settings, alpha=alpha)


def _denoise_masked(image: np.ma.MaskedArray, axes: str, settings: Settings, alpha: bool) -> np.ndarray:
    """Masked pixels go through as NaN, and the result is cast as any other."""
    mask = np.ma.getmaskarray(image)
    floats = denoise_array(
        np.where(mask, np.nan, image.data), axes, replace(settings, dtype=None), alpha=alpha
    )
    cast = replace(settings, strength=0, dtype=settings.dtype or image.dtype)
    return np.ma.MaskedArray(denoise_array(np.where(mask, image.data, floats), axes, cast), mask.copy())
