"""What a network is told of each patch's noise, and the scenes that only being told can save."""

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.nn.statistics import CELL
from anynoise.training.draws import Draws
from anynoise.training.synthesis.filters import blur, clouds, unit
from anynoise.training.synthesis.noises import Pair
from anynoise.training.synthesis.specimens import fractal, lattice

_LOOKALIKE_SHARE = 0.3


def tell(noisy: Tensor, target: Tensor, chosen: Tensor, draws: Draws) -> Tensor:
    """The noise of the `chosen` patches as nn/told.py takes it, and about as well as it can be measured."""
    n, noise = len(noisy), noisy - target
    power = F.avg_pool2d(noise.square().mean(1, keepdim=True), CELL, ceil_mode=True)
    overall = power.mean((2, 3), keepdim=True)
    near, far = (F.avg_pool2d(power, side, 1, side // 2, count_include_pad=False) for side in (3, 7))
    # A user gives one number for the whole image.
    level = draws.sometimes(0.4, overall, draws.sometimes(0.5, near, far)).sqrt().clamp_min(1e-4)
    pooled = F.avg_pool2d(noise, 4, ceil_mode=True).square().mean((1, 2, 3), keepdim=True)
    ratio = ((pooled + 1e-12 / 16) / (overall + 1e-12)).sqrt()
    # And often leaves the grain out, which then reads as white.
    ratio = draws.sometimes(
        0.12, torch.lerp(ratio, ratio.clamp_max(0.25), draws.uniform(n, 0, 2).clamp_max(1)), ratio
    )
    level = chosen * level * torch.exp(draws.uniform(n, 0, 0.15) * draws.normal(n, 1, 1, 1))
    return torch.cat([level, level * ratio * torch.exp(0.06 * draws.normal(n, 1, 1, 1))], 1)


def with_lookalikes(noisy: Tensor, target: Tensor, chosen: Tensor, draws: Draws) -> Pair:
    """Some `chosen` patches gain a fine texture or a lattice, or keep a part of their noise as signal."""
    picked = (chosen & draws.chance(len(noisy), _LOOKALIKE_SHARE)).flatten()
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
    kept = draws.sometimes(0.15, draws.uniform(n, 0.1, 0.9), 0)
    noisy, target = noisy.clone(), target.clone()
    target[picked] += torch.where(kept > 0, kept * noise / (1 - kept).sqrt(), pattern)
    noisy[picked] = target[picked] + noise * (1 - kept).sqrt()
    return noisy, target
