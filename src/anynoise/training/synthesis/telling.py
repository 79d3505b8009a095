"""What a network is told of each patch's noise, and the scenes that only being told can save."""

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.nn.statistics import CELL
from anynoise.training.draws import Draws
from anynoise.training.synthesis.filters import blur, clouds, unit
from anynoise.training.synthesis.noises import Pair
from anynoise.training.synthesis.specimens import fractal, lattice

_LOOKALIKE_SHARE = 0.25
_KNOTS = 5


def some_trust(n: int, draws: Draws) -> Tensor:
    """A user's figure is taken as it is. A measured one is more or less in doubt."""
    return draws.sometimes(0.6, draws.uniform(n, 0.15, 1), 1)


def tell(noisy: Tensor, target: Tensor, trust: Tensor, draws: Draws) -> Tensor:
    """Each patch's noise as nn/told.py takes it, with errors as large as its `trust` admits."""
    n, noise = len(noisy), noisy - target
    power = F.avg_pool2d(noise.square().mean(1, keepdim=True), CELL, ceil_mode=True)
    overall = power.mean((2, 3), keepdim=True)
    local = draws.sometimes(0.5, _around(power, 3), _around(power, 7))
    brightness = F.avg_pool2d(noisy.mean(1, keepdim=True), CELL, ceil_mode=True)
    rank = brightness.flatten(1).argsort().argsort().view_as(brightness) / brightness[0].numel()
    measured = _by_brightness(power, rank)
    # A user gives one number for the whole image.
    given = draws.sometimes(0.4, overall, draws.sometimes(0.5, local, measured))
    level = torch.where(trust < 1, draws.sometimes(0.85, measured, overall), given).sqrt().clamp_min(1e-4)
    pooled = F.avg_pool2d(noise, 4, ceil_mode=True).square().mean((1, 2, 3), keepdim=True)
    ratio = ((pooled + 1e-12 / 16) / (overall + 1e-12)).sqrt()
    # And often leaves the grain out, which then reads as white.
    white = torch.lerp(ratio, ratio.clamp_max(0.25), draws.uniform(n, 0, 2).clamp_max(1))
    ratio = torch.where(draws.chance(n, 0.1) & (trust == 1), white, ratio)

    # Texture that is taken for noise raises both the level and the grain. Such errors have long tails.
    doubt = 0.6 * (1 - trust) ** 2
    mistake = doubt * draws.normal(n, 1, 1, 1) * (-2 * torch.log1p(-draws.uniform(n))).sqrt()
    level = (trust > 0) * level * torch.exp(mistake + draws.uniform(n, 0, 0.13) * draws.normal(n, 1, 1, 1))
    # Bright parts have few flat cells, so a measurement is not equally wrong at every brightness.
    level = level * torch.exp(0.2 * draws.normal(n, 1, 1, 1) * (_around(rank, 3) - 0.4))
    ratio = ratio * torch.exp(0.25 * mistake + (0.05 + 0.3 * doubt) * draws.normal(n, 1, 1, 1))
    return torch.cat([level, level * ratio, trust.expand_as(level)], 1)


def _around(cells: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(cells, side, 1, side // 2, count_include_pad=False)


def _by_brightness(power: Tensor, rank: Tensor) -> Tensor:
    """The mean power of the cells that are about as bright, which is what a profile holds."""
    knots = torch.arange(_KNOTS, device=power.device).view(1, -1, 1, 1)
    shares = (1 - (rank * (_KNOTS - 1) - knots).abs()).clamp_min(0)
    means = (shares * power).sum((2, 3), keepdim=True) / (shares.sum((2, 3), keepdim=True) + 1e-9)
    return _around((shares * means).sum(1, keepdim=True), 3)


def with_lookalikes(noisy: Tensor, target: Tensor, trust: Tensor, draws: Draws) -> Pair:
    """Some patches, the more the higher their `trust`, gain a fine texture or keep a part of their noise."""
    picked = (draws.uniform(len(noisy)) < _LOOKALIKE_SHARE * trust).flatten()
    if not picked.any():
        return noisy, target
    noise = (noisy - target)[picked]
    n, channels, side, _ = noise.shape
    width = draws.log_uniform(n, 0.3, 1.6)
    grains = blur(
        draws.normal(n, 1, side, side), width, draws.sometimes(0.3, draws.log_uniform(n, 0.3, 2), width)
    )
    grains = draws.sometimes(0.25, fractal(n, side, draws, 0.2, 1.2), unit(grains))
    pattern = draws.sometimes(
        0.35, lattice(n, side, draws) * draws.log_uniform(n, 0.5, 20), grains * draws.log_uniform(n, 0.5, 6)
    )
    cover = draws.sometimes(0.4, torch.sigmoid(5 * (clouds(n, side, draws, 8, 40) + 0.3)), 1)
    coloured = (noise != noise[:, :1]).flatten(1).any(1).view(n, 1, 1, 1) & draws.chance(n, 0.4)
    colour = torch.where(coloured, draws.uniform(n, 0.4, 1.3, channels), 1)
    pattern = pattern * cover * colour * noise.square().mean((1, 2, 3), keepdim=True).sqrt()

    # Where a share k of the variance is texture just like the noise, the best answer keeps k of both. The
    # patch is moved so that its noise, which is what it will be told, is the other share.
    kept = draws.sometimes(0.2, draws.uniform(n, 0.1, 0.9), 0) * (trust[picked] == 1)
    noisy, target = noisy.clone(), target.clone()
    target[picked] += torch.where(kept > 0, kept * noise / (1 - kept).sqrt(), pattern)
    noisy[picked] = target[picked] + noise * (1 - kept).sqrt()
    return noisy, target
