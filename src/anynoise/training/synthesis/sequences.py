"""Stills made into short grey sequences: drift, moving objects, flashes, cuts and changes of focus."""

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.draws import Draws
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import instruments, noises, scenes
from anynoise.training.synthesis.blind import with_margin
from anynoise.training.synthesis.filters import blur, clouds, crop

_SCENES: dict[scenes.Scene, float] = {
    scenes.photographs: 50,
    scenes.soft: 15,
    scenes.cells: 22,
    scenes.stars: 9,
    scenes.collages: 3,
    scenes.flats: 1,
}
# Frames pass as channels, so what these noises share between channels becomes a fixed pattern.
_NOISES = {
    noises.white: 42,
    instruments.counted: 29,
    noises.signal_dependent: 8,
    noises.correlated: 12,
    noises.uneven: 3,
    noises.mixed: 3,
    instruments.resonance: 1,
    noises.none: 2,
}


def sequence_pairs(pictures: Pictures, n: int, side: int, frames: int, draws: Draws) -> noises.Pair:
    """Noisy (n, frames, side, side), and the clean middle frame."""
    middle = frames // 2
    time = torch.arange(-middle, middle + 1, device=draws.device).view(1, -1, 1, 1)
    clean = _sequences(pictures, n, with_margin(side), time, draws)
    pairs = []
    for noise, x in zip(_NOISES, clean.split(draws.split(n, list(_NOISES.values()))), strict=True):
        if len(x):
            noisy, target = noise(x, draws)
            pairs.append(crop(torch.cat([noisy, target[:, middle, None]], 1), side, draws))
    noisy, target = torch.cat(pairs)[draws.order(n)].split([frames, 1], 1)
    # Beyond a stack's ends, the middle frame stands in for its neighbours.
    first, last = (draws.sometimes(0.22, draws.uniform(n, 0, middle).floor(), middle) for _ in range(2))
    return torch.where((time < -first) | (time > last), noisy[:, middle, None], noisy), target


def _sequences(pictures: Pictures, n: int, side: int, time: Tensor, draws: Draws) -> Tensor:
    frames = time.shape[1]
    # Three channels of a colour scene are alike without being equal, as neighbouring slices are.
    colour = scenes.draw(_SCENES, pictures, n, side, draws)
    still = colour.mean(1, keepdim=True)
    other = still.roll(1, 0)

    x = _moved(still, time, draws, 0.5)
    shape = torch.sigmoid(8 * (clouds(n, side, draws, 2, 20) - draws.uniform(n, 0, 1.8)))
    thing, cover = _moved(torch.cat([other, shape], 1), time, draws, 1).chunk(2, 1)
    x = draws.sometimes(0.2, torch.lerp(x, thing, cover), x)

    change = draws.sometimes(0.5, colour[:, :1] - colour[:, 2:], other - still) * draws.log_uniform(
        n, 0.01, 0.3
    )
    x = x + draws.sometimes(0.15, change * time, 0)
    defocus = ((time - draws.uniform(n, -3, 3)).abs() * draws.uniform(n, 0.1, 0.5)).clamp_max(1)
    x = draws.sometimes(0.12, torch.lerp(x, blur(x, draws.uniform(n, 0.8, 3)), defocus), x)

    lit = draws.uniform(n, channels=frames) < draws.uniform(n, 0.1, 0.4)
    glow = draws.sometimes(0.6, scenes.point_sources(n, side, draws, 1), draws.sometimes(0.7, shape, 1))
    x = x + draws.sometimes(0.22, lit * glow * draws.log_uniform(n, 0.05, 0.8), 0)
    x = x + draws.sometimes(0.3, _sparks(n, side, frames, draws), 0)
    x = x * draws.sometimes(0.12, 1 + draws.log_uniform(n, 0.01, 0.15) * draws.normal(n, frames, 1, 1), 1)

    cut = time * draws.uniform(n, -1, 1).sign() > draws.uniform(n, 0, frames // 2)
    x = torch.where(cut & draws.chance(n, 0.08), x.roll(2, 0), x)
    strangers = torch.cat([still.roll(frame, 0) for frame in range(frames)], 1)
    return draws.sometimes(0.1, strangers, x).clamp(0, 1)


def _sparks(n: int, side: int, frames: int, draws: Draws) -> Tensor:
    """A few small spots in every frame, each lit or dimmed for that frame alone."""
    count = 1 + side**2 // 600
    centres = side * draws.random(2, n, frames, count, 1)
    width = draws.log_uniform(n, 1, 4.5)
    rows, columns = torch.exp(-0.5 * ((torch.arange(side, device=draws.device) - centres) / width) ** 2)
    lit = draws.random(n, frames, count, 1) < draws.uniform(n, 0.1, 1, channels=frames) ** 2
    peaks = draws.log_uniform(n, 0.05, 0.6) * (0.5 + draws.random(n, frames, count, 1))
    return draws.sometimes(0.15, -peaks, peaks).mul(lit * rows).mT @ columns


def _moved(x: Tensor, time: Tensor, draws: Draws, probability: float) -> Tensor:
    """(n, layers, Y, X) as (n, layers × frames, Y, X): gliding, shaking and turning."""
    (n, layers, side, _), frames = x.shape, time.shape[1]
    speed = draws.log_uniform(n, 0.1, 2.5) * draws.normal(n, 1, 1, 2)
    shift = speed * time + draws.sometimes(0.3, draws.log_uniform(n, 0.1, 1.5), 0) * draws.normal(
        n, frames, 1, 2
    )
    shift = draws.sometimes(0.2, shift.round(), shift)
    # What aligning by whole pixels leaves behind.
    shift = draws.sometimes(0.3, shift - shift.round(), shift)
    turn = draws.sometimes(0.2, draws.uniform(n, -0.015, 0.015), 0) * time
    moving = draws.chance(n, probability) & (time != 0)

    line = (2 * torch.arange(side, device=x.device) + 1) / side - 1
    across, down = line.expand(side, side), line[:, None].expand(side, side)
    grid = torch.stack([across + moving * turn * down, down - moving * turn * across], -1)
    grid = grid + (moving * shift * 2 / side)[:, :, None]
    moved = F.grid_sample(x, grid.flatten(1, 2), "bicubic", "reflection", align_corners=False)
    return moved.view(n, layers * frames, side, side)
