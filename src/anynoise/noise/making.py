"""The named noises of the two papers, on images in [0, 1] whose first two axes are Y and X."""

import io
from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from anynoise.errors import InputError

# Gaussian variance, first speckle variance, impulse density, second speckle variance.
_MIXTURES = {
    1: (0.003, 0.003, 0.002, 0.003),
    2: (0.004, 0.004, 0.002, 0.003),
    3: (0.006, 0.006, 0.003, 0.006),
    4: (0.008, 0.008, 0.004, 0.008),
}


def as_8_bit(x: np.ndarray) -> np.ndarray:
    """Clipped and rounded as an 8-bit file would be, still in [0, 1]."""
    return np.round(np.clip(x, 0, 1) * 255) / 255


def _gaussian(x: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return x + rng.normal(0, sigma / 255, x.shape)


def _uniform(x: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return x + sigma / 255 * rng.uniform(-(3**0.5), 3**0.5, x.shape)


def _laplace(x: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return x + rng.laplace(0, sigma / 255 / 2**0.5, x.shape)


def _rayleigh(x: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Not centred: its mean is 1.91 sigma."""
    return x + rng.rayleigh(sigma / 255 / (2 - np.pi / 2) ** 0.5, x.shape)


def _spatial(x: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """White noise under a 3×3 mean, which leaves a third of sigma."""
    white = np.pad(rng.normal(0, sigma / 255, x.shape), [(1, 1)] * 2 + [(0, 0)] * (x.ndim - 2), "symmetric")
    rows = white[:-2] + white[1:-1] + white[2:]
    return x + (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9


def _poisson(x: np.ndarray, gain: float, rng: Generator) -> np.ndarray:
    """The shot noise of 256 photons at white, times `gain`."""
    return x + gain * (rng.poisson(np.maximum(x, 0) * 256) / 256 - x)


def _impulse(x: np.ndarray, density: float, rng: Generator) -> np.ndarray:
    chance = rng.random(x.shape)
    return np.where(chance < density, chance >= density / 2, x)


def _speckle(x: np.ndarray, variance: float, rng: Generator) -> np.ndarray:
    return x * (1 + (12 * variance) ** 0.5 * (rng.random(x.shape) - 0.5))


def _mixture(x: np.ndarray, level: float, rng: Generator) -> np.ndarray:
    if level not in _MIXTURES:
        raise InputError(f"The mixture's level is 1, 2, 3 or 4, not {level}.")
    variance, early_speckle, density, late_speckle = _MIXTURES[int(level)]
    for noise, amount in ((_gaussian, 255 * variance**0.5), (_speckle, early_speckle), (_poisson, 1)):
        x = as_8_bit(noise(x, amount, rng))
    return _speckle(_impulse(x, density, rng), late_speckle, rng)


def _jpeg(x: np.ndarray, quality: float, rng: Generator) -> np.ndarray:
    from PIL import Image

    if quality > 100 or x.shape[2:] not in ((), (1,), (3,)):
        raise InputError(
            f"JPEG takes grey or RGB at a quality up to 100, not shape {x.shape} at {quality:g}."
        )
    encoded = io.BytesIO()
    pixels = np.round(np.clip(x, 0, 1) * 255).astype(np.uint8)
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(
        encoded, "JPEG", quality=int(quality)
    )
    return np.asarray(Image.open(encoded)).reshape(x.shape) / 255


NOISES: Mapping[str, Callable[[np.ndarray, float, Generator], np.ndarray]] = MappingProxyType(
    {
        "gaussian": _gaussian,
        "uniform": _uniform,
        "laplace": _laplace,
        "rayleigh": _rayleigh,
        "spatial": _spatial,
        "poisson": _poisson,
        "impulse": _impulse,
        "speckle": _speckle,
        "mixture": _mixture,
        "jpeg": _jpeg,
    }
)


def add_noise(
    image: ArrayLike, kind: str, level: float, *, seed: int | Generator | None = 0, saved: bool = False
) -> np.ndarray:
    """Corrupt a clean image, the same way for the same seed.

    Parameters
    ----------
    image : array_like
        Floats in [0, 1], as (Y, X) or (Y, X, samples).
    kind, level
        ``gaussian``, ``uniform``, ``laplace``, ``rayleigh`` or ``spatial`` with a deviation out of
        255; ``poisson`` with a gain; ``impulse`` with a density; ``speckle`` with a variance;
        ``mixture`` with 1 to 4; ``jpeg`` with a quality.
    saved : bool
        Clip and round to 8 bits afterwards (IDF's protocol) or not (WNE's).

    Returns
    -------
    numpy.ndarray
        float32, of the same shape.

    Examples
    --------
    >>> round(255 * float(add_noise(np.full((300, 300), 0.5), "gaussian", 25).std()))
    25
    """
    clean = np.asarray(image)
    if kind not in NOISES:
        raise InputError(f"No noise is called {kind!r}; choose from {', '.join(NOISES)}.")
    if clean.dtype.kind != "f" or clean.ndim < 2:
        raise InputError(
            f"Noise is added to a float image in [0, 1], not to {clean.dtype} of shape {clean.shape}."
        )
    if not 0 <= level < np.inf:
        raise InputError(f"The noise's level must be a number, 0 or more, not {level}.")
    noisy = NOISES[kind](clean, level, np.random.default_rng(seed))
    return (as_8_bit(noisy) if saved else noisy).astype(np.float32)
