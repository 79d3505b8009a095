"""Families of noise. Each takes clean patches, grey or colour, and returns (noisy, target)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.draws import Draws
from anynoise.training.synthesis.filters import as_saved, blur, clouds, jpeg, unit

Pair = tuple[Tensor, Tensor]


def _level(n: int, draws: Draws) -> Tensor:
    return draws.sometimes(0.5, draws.log_uniform(n, 2, 80), draws.uniform(n, 4, 55)) / 255


def _often_saved(y: Tensor, draws: Draws, probability: float = 0.6) -> Tensor:
    return draws.sometimes(probability, as_saved(y), y)


def _any_shape(x: Tensor, draws: Draws) -> Tensor:
    """White noise of unit size: Gaussian, uniform or heavy-tailed."""
    normal = draws.normal(*x.shape)
    heavy = normal * (-torch.log1p(-draws.random(*x.shape))).sqrt()
    return draws.sometimes(
        0.3, 12**0.5 * (draws.random(*x.shape) - 0.5), draws.sometimes(0.15, heavy, normal)
    )


def _impulses(y: Tensor, density: Tensor, draws: Draws) -> Tensor:
    """Salt, pepper or any value, in single samples or whole pixels."""
    n, _, height, width = y.shape
    # A rare pixel that is white in every colour may as well be a star or a cloud.
    whole = draws.chance(n, 0.25) & (density > 0.005)
    lots = torch.where(whole, draws.random(n, 1, height, width), draws.random(*y.shape)) / density
    salt = draws.sometimes(0.25, draws.uniform(n, 0, 1.5), 0.5)
    return torch.where(lots < 1, draws.sometimes(0.12, lots, (lots < salt).float()), y)


def none(x: Tensor, draws: Draws) -> Pair:
    x = _often_saved(x, draws, 0.8)
    return x, x


def white(x: Tensor, draws: Draws) -> Pair:
    return _often_saved(
        x + _level(len(x), draws) * draws.normal(*x.shape), draws, 0.6 if x.shape[1] == 3 else 0.35
    ), x


def skewed(x: Tensor, draws: Draws) -> Pair:
    """White noise of about 0.04, which may have a long tail on one side, as speckle and its logarithm do."""
    n, normal = len(x), draws.normal(*x.shape)
    skew = draws.sometimes(0.35, draws.uniform(n, -0.25, 0.15), 0)
    return x + draws.uniform(n, 0.03, 0.05) * (normal + skew * (normal**2 - 1)), x


def faint(x: Tensor, draws: Draws) -> Pair:
    """Weak white noise, often over a fine texture that adds to its apparent level and must be kept."""
    n, level = len(x), draws.log_uniform(len(x), 3, 16) / 255
    texture = unit(blur(draws.normal(n, 1, *x.shape[2:]), draws.uniform(n, 0.4, 1)))
    x = (x + draws.sometimes(0.5, draws.uniform(n, 0, 0.6), 0) * level * texture).clamp(0, 1)
    return _often_saved(x + level * draws.normal(*x.shape), draws), x


def uneven(x: Tensor, draws: Draws) -> Pair:
    """A level that differs between channels and across the picture."""
    n, channels, side, _ = x.shape
    level = _level(n, draws) * draws.sometimes(0.5, draws.log_uniform(n, 0.5, 1.4, channels), 1)
    level = level * torch.exp(draws.uniform(n, 0, 0.5) * clouds(n, side, draws, 10, 40))
    return _often_saved(x + level * _any_shape(x, draws), draws), x


def signal_dependent(x: Tensor, draws: Draws) -> Pair:
    """From shot noise, which grows as the signal's root, to speckle, which grows as the signal."""
    n = len(x)
    power = draws.uniform(n, 0.1, 1.4).clamp(0.5, 1)
    floor = draws.sometimes(0.5, draws.log_uniform(n, 0.002, 0.2), 0)
    return _often_saved(x + _level(n, draws) * (2 * x + floor) ** power * _any_shape(x, draws), draws, 0.8), x


def shot(x: Tensor, draws: Draws) -> Pair:
    """Shot noise alone, so that the darkest samples are nearly exact. A detector may amplify it."""
    n = len(x)
    # Photons are counted in linear light, which is darker and more saturated than a picture is.
    x = x ** draws.sometimes(0.5, draws.uniform(n, 1, 1.8), 1)
    excess = draws.sometimes(0.6, draws.uniform(n, 1, 3), 1)
    full = (excess / draws.uniform(n, 0.04, 0.25)) ** 2
    return _often_saved(x + excess * (draws.poisson(x * full) / full - x), draws, 0.8), x


def colourless(x: Tensor, draws: Draws) -> Pair:
    """Alike in every channel: a rendered path, a tinted grey image, or what a colour denoiser left."""
    n = len(x)
    noise = unit(blur(_any_shape(x[:, :1], draws), draws.sometimes(0.5, draws.uniform(n, 0.3, 0.9), 0.1)))
    noise = noise + draws.sometimes(0.3, draws.uniform(n, 0, 2), 0) * (noise - blur(noise, 1.5))
    colour = unit(blur(draws.normal(*x.shape), draws.log_uniform(n, 0.3, 2.5)))
    noise = unit(noise) + draws.sometimes(0.65, draws.uniform(n, 0.1, 0.8), 0) * colour
    y = x + draws.log_uniform(n, 4, 50) / 255 * draws.sometimes(0.4, unit(x + 0.02), 1) * noise
    return draws.sometimes(0.25, jpeg(y, draws.uniform(n, 80, 98), draws), _often_saved(y, draws)), x


def correlated(x: Tensor, draws: Draws) -> Pair:
    """Noise that was blurred, boxed or enlarged."""
    n, channels, side, _ = x.shape
    seed = draws.normal(*x.shape)
    width = draws.sometimes(0.25, draws.uniform(n, 1.5, 2.5), draws.uniform(n, 0.35, 1.5))
    noise = blur(seed, width, draws.sometimes(0.25, draws.uniform(n, 0.2, 1.5), width))
    noise = draws.sometimes(0.06, F.avg_pool2d(F.pad(seed, (0, 1, 0, 1), "circular"), 2, 1), noise)
    noise = draws.sometimes(0.25, F.avg_pool2d(seed, 3, 1, 1), noise)
    half = seed[..., : side // 2, : side // 2]
    smoothly = F.interpolate(half, scale_factor=2.0, mode="bicubic")
    noise = draws.sometimes(0.12 if channels == 3 else 0.35, smoothly, noise)
    noise = draws.sometimes(0.03, F.interpolate(half, scale_factor=2.0), noise)

    noise = noise + draws.sometimes(0.35, draws.uniform(n, -0.7, 2), 0) * noise.mean(1, keepdim=True)
    noise = unit(noise) + draws.sometimes(0.2, draws.uniform(n), 0) * draws.normal(*x.shape)
    return _often_saved(x + 0.55 * _level(n, draws) * noise, draws), x


def coarse(x: Tensor, draws: Draws) -> Pair:
    """Film grain and enlarged noise, several pixels across."""
    n = len(x)
    seed = draws.normal(*x.shape) + draws.sometimes(0.5, draws.uniform(n, 0, 4), 0) * draws.normal(
        n, 1, *x.shape[2:]
    )
    noise = unit(blur(seed, draws.uniform(n, 0.9, 2.8)))
    return _often_saved(x + draws.log_uniform(n, 0.01, 0.12) * noise, draws, 0.4), x


def impulse(x: Tensor, draws: Draws) -> Pair:
    x = _often_saved(x, draws)
    # In grey, a rare outlier may as well be a star or a photon.
    return _impulses(x, draws.log_uniform(len(x), 0.001 if x.shape[1] == 3 else 0.01, 0.12), draws), x


def mixed(x: Tensor, draws: Draws) -> Pair:
    n = len(x)
    level = 0.8 * _level(n, draws) * (1 + draws.uniform(n, 0, 3) * x + draws.uniform(n, 0, 3) * x**2).sqrt()
    y = _impulses(
        _often_saved(x + level * draws.normal(*x.shape), draws, 0.8), draws.log_uniform(n, 5e-4, 0.03), draws
    )
    return _often_saved(
        y * (1 + draws.sometimes(0.5, draws.uniform(n, 0, 0.1), 0) * _any_shape(x, draws)), draws
    ), x


def compressed(x: Tensor, draws: Draws) -> Pair:
    n = len(x)
    return jpeg(x + 0.7 * _level(n, draws) * draws.normal(*x.shape), draws.uniform(n, 60, 98), draws), x
