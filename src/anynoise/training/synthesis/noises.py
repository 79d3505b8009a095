"""Families of noise. Each takes clean patches, grey or colour, and returns (noisy, target)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.dice import Dice
from anynoise.training.synthesis.filters import as_saved, blur, clouds, jpeg, unit

Pair = tuple[Tensor, Tensor]


def _level(n: int, dice: Dice) -> Tensor:
    return dice.sometimes(0.5, dice.log_uniform(n, 2, 80), dice.uniform(n, 4, 55)) / 255


def _often_saved(y: Tensor, dice: Dice, probability: float = 0.6) -> Tensor:
    return dice.sometimes(probability, as_saved(y), y)


def _any_shape(x: Tensor, dice: Dice) -> Tensor:
    """White noise of unit size: Gaussian, uniform or heavy-tailed."""
    normal = dice.normal(*x.shape)
    heavy = normal * (-torch.log1p(-dice.random(*x.shape))).sqrt()
    return dice.sometimes(0.3, 12**0.5 * (dice.random(*x.shape) - 0.5), dice.sometimes(0.15, heavy, normal))


def _impulses(y: Tensor, density: Tensor, dice: Dice) -> Tensor:
    """Salt, pepper or any value, in single samples or whole pixels."""
    n, _, height, width = y.shape
    draws = dice.sometimes(0.25, dice.random(n, 1, height, width), dice.random(*y.shape)) / density
    salt = dice.sometimes(0.25, dice.uniform(n, 0, 1.5), 0.5)
    return torch.where(draws < 1, dice.sometimes(0.12, draws, (draws < salt).float()), y)


def none(x: Tensor, dice: Dice) -> Pair:
    x = _often_saved(x, dice, 0.8)
    return x, x


def white(x: Tensor, dice: Dice) -> Pair:
    return _often_saved(
        x + _level(len(x), dice) * dice.normal(*x.shape), dice, 0.6 if x.shape[1] == 3 else 0.35
    ), x


def faint(x: Tensor, dice: Dice) -> Pair:
    """Weak white noise, often over a fine texture that adds to its apparent level and must be kept."""
    n, level = len(x), dice.log_uniform(len(x), 3, 16) / 255
    texture = unit(blur(dice.normal(n, 1, *x.shape[2:]), dice.uniform(n, 0.4, 1)))
    x = (x + dice.sometimes(0.5, dice.uniform(n, 0, 0.6), 0) * level * texture).clamp(0, 1)
    return _often_saved(x + level * dice.normal(*x.shape), dice), x


def uneven(x: Tensor, dice: Dice) -> Pair:
    """A level that differs between channels and across the picture."""
    n, channels, side, _ = x.shape
    level = _level(n, dice) * dice.sometimes(0.5, dice.log_uniform(n, 0.5, 1.4, channels), 1)
    level = level * torch.exp(dice.uniform(n, 0, 0.5) * clouds(n, side, dice, 10, 40))
    return _often_saved(x + level * _any_shape(x, dice), dice), x


def signal_dependent(x: Tensor, dice: Dice) -> Pair:
    """From shot noise, which grows as the signal's root, to speckle, which grows as the signal."""
    n = len(x)
    power = dice.uniform(n, 0.1, 1.4).clamp(0.5, 1)
    floor = dice.sometimes(0.5, dice.log_uniform(n, 0.002, 0.2), 0)
    return _often_saved(x + _level(n, dice) * (2 * x + floor) ** power * _any_shape(x, dice), dice, 0.8), x


def shot(x: Tensor, dice: Dice) -> Pair:
    """Shot noise alone, so that the darkest samples are nearly exact. A detector may amplify it."""
    n = len(x)
    # Photons are counted in linear light, which is darker and more saturated than a picture is.
    x = x ** dice.sometimes(0.5, dice.uniform(n, 1, 1.8), 1)
    excess = dice.sometimes(0.6, dice.uniform(n, 1, 3), 1)
    full = (excess / dice.uniform(n, 0.04, 0.25)) ** 2
    return _often_saved(x + excess * (dice.poisson(x * full) / full - x), dice, 0.8), x


def correlated(x: Tensor, dice: Dice) -> Pair:
    """Noise that was blurred, boxed or enlarged."""
    n, channels, side, _ = x.shape
    seed = dice.normal(*x.shape)
    width = dice.sometimes(0.25, dice.uniform(n, 1.5, 2.5), dice.uniform(n, 0.35, 1.5))
    noise = blur(seed, width, dice.sometimes(0.25, dice.uniform(n, 0.2, 1.5), width))
    noise = dice.sometimes(0.06, F.avg_pool2d(F.pad(seed, (0, 1, 0, 1), "circular"), 2, 1), noise)
    noise = dice.sometimes(0.25, F.avg_pool2d(seed, 3, 1, 1), noise)
    half = seed[..., : side // 2, : side // 2]
    smoothly = F.interpolate(half, scale_factor=2.0, mode="bicubic")
    noise = dice.sometimes(0.12 if channels == 3 else 0.35, smoothly, noise)
    noise = dice.sometimes(0.03, F.interpolate(half, scale_factor=2.0), noise)

    noise = noise + dice.sometimes(0.35, dice.uniform(n, -0.7, 2), 0) * noise.mean(1, keepdim=True)
    noise = unit(noise) + dice.sometimes(0.2, dice.uniform(n), 0) * dice.normal(*x.shape)
    return _often_saved(x + 0.55 * _level(n, dice) * noise, dice), x


def impulse(x: Tensor, dice: Dice) -> Pair:
    x = _often_saved(x, dice)
    # In grey, a rare outlier may as well be a star or a photon.
    return _impulses(x, dice.log_uniform(len(x), 0.001 if x.shape[1] == 3 else 0.01, 0.12), dice), x


def mixed(x: Tensor, dice: Dice) -> Pair:
    n = len(x)
    level = 0.8 * _level(n, dice) * (1 + dice.uniform(n, 0, 3) * x + dice.uniform(n, 0, 3) * x**2).sqrt()
    y = _impulses(
        _often_saved(x + level * dice.normal(*x.shape), dice, 0.8), dice.log_uniform(n, 5e-4, 0.03), dice
    )
    return _often_saved(
        y * (1 + dice.sometimes(0.5, dice.uniform(n, 0, 0.1), 0) * _any_shape(x, dice)), dice
    ), x


def compressed(x: Tensor, dice: Dice) -> Pair:
    n = len(x)
    return jpeg(x + 0.7 * _level(n, dice) * dice.normal(*x.shape), dice.uniform(n, 60, 98), dice), x
