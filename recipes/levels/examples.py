"""Noisy images whose noise is known: the denoisers' training mix, and cases that test a measurement."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from anynoise.training.draws import Draws
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import camera, scenes
from anynoise.training.synthesis.blind import blind_pairs
from anynoise.training.synthesis.filters import blur, clouds, jpeg, to_grey, unit
from anynoise.training.synthesis.scenes import EVERYDAY, THROUGH_A_LENS, draw, lamps, point_sources
from anynoise.training.synthesis.specimens import (
    MOSTLY_SMOOTH,
    UNDER_A_MICROSCOPE,
    crowded_sky,
    lattice,
    regions,
    tissue,
)
from anynoise.training.synthesis.telling import with_lookalikes

SIDES = (192, 128, 192, 256, 64, 192, 32, 128)
DRAWN = {scenes.lettering: 3, scenes.collages: 1, scenes.cells: 1, scenes.stars: 1, regions: 1, tissue: 1}


def crowded_stars(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    x = to_grey(crowded_sky(pictures, n, side, draws))
    noise = unit(blur(draws.normal(*x.shape), draws.sometimes(0.4, draws.uniform(n, 0.3, 0.9), 0.1)))
    level = draws.log_uniform(n, 0.001, 0.06) * (1 + x * draws.log_uniform(n, 0.01, 5)).sqrt()
    return x + level * noise, x


def well_exposed(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """The noise shows only in the finest detail."""
    x = to_grey(draw(UNDER_A_MICROSCOPE, pictures, n, side, draws)).clamp_min(0) ** draws.uniform(n, 1, 2.5)
    x = blur(x, draws.log_uniform(n, 0.5, 2)).clamp_min(0)
    x = x / (x.mean((1, 2, 3), keepdim=True) + 1e-9) * draws.log_uniform(n, 100, 3e4)
    return x + draws.normal(*x.shape) * (
        x + x.mean((1, 2, 3), keepdim=True) * draws.log_uniform(n, 0.01, 3)
    ).sqrt(), x


def smooth_fields(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Random blobs, which look like grain, under white noise."""
    x = torch.tanh(draws.log_uniform(n, 0.1, 5) * clouds(n, side, draws, 1.5, 8))
    x = unit(x) * draws.log_uniform(n, 0.7, 20)
    return x + draws.normal(*x.shape), x


def bold_and_faint(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Print, spots or edges in nearly every cell, far over the noise."""
    spots = sum(point_sources(n, side, draws, 1, narrowest=0.45) for _ in range(3))
    x = draws.sometimes(0.3, spots, draw(DRAWN, pictures, n, side, draws))
    noise = draws.normal(*x.shape) * draws.log_uniform(n, 0.0003, 0.05)
    grey = draws.chance(n, 0.6)
    x = torch.where(grey, to_grey(x), x)
    return x + torch.where(grey, noise[:, :1], noise), x


def under_a_lattice(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    x = draws.log_uniform(n, 0.5, 25) * lattice(n, side, draws)
    x = x + draws.log_uniform(n, 0.05, 3) * clouds(n, side, draws, 10, 40)
    return x + unit(blur(draws.normal(*x.shape), draws.sometimes(0.25, draws.uniform(n, 0.3, 0.9), 0.1))), x


def shaded_fields(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Shot noise on gradients, where each brightness has a level of its own."""
    x = clouds(n, side, draws, side / 10, side / 2)
    x = x - x.amin((2, 3), keepdim=True)
    x = (x / x.amax((2, 3), keepdim=True)) ** draws.log_uniform(n, 0.7, 3) + draws.log_uniform(n, 0.005, 0.5)
    x = x * draws.log_uniform(n, 5, 5000)
    return torch.poisson(x, draws.generator), x


def noiseless(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Drawn and computed pictures."""
    x = draw(DRAWN, pictures, n, side, draws)
    waves = draws.sometimes(0.4, lattice(n, side, draws), clouds(n, side, draws, 4, 30))
    x = draws.sometimes(0.3, 0.5 + draws.uniform(n, 0.05, 0.2) * waves, x)
    x = draws.sometimes(0.6, to_grey(x), x)
    x = draws.sometimes(0.4, (255 * x).round() / 255, x)
    return x, x


def coarse_grain(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    fields = blur((draws.uniform(n, 1, 30) * clouds(n, side, draws, 10, 40)).tanh(), 1)
    x = draws.sometimes(0.5, to_grey(draw(EVERYDAY, pictures, n, side, draws)), 0.3 * fields)
    x = x + draws.uniform(n, 0, 0.15) * clouds(n, side, draws, 15, 50)
    level = draws.log_uniform(n, 0.01, 0.15)
    y = x + level * unit(blur(draws.normal(*x.shape), draws.uniform(n, 0.5, 3.2)))
    return draws.sometimes(0.3, (255 * y).round() / 255, y), x


def speckled_fields(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    x = torch.exp(sum(draws.uniform(n, 0, 3) * (clouds(n, side, draws, 8, 50) > 0.3) for _ in range(3)))
    looks = draws.uniform(n, 1, 9).floor()
    used = torch.arange(8).view(1, 8, 1, 1) < looks
    return x * (used * -draws.random(n, 8, side, side).clamp_min(1e-9).log()).sum(1, keepdim=True) / looks, x


def saved_as_jpeg(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Compression wipes faint noise from flat parts, and leaves blocks and blotches."""
    y, x = camera.in_camera(draw(THROUGH_A_LENS, pictures, n, side, draws), draws)
    return jpeg(torch.lerp(x, y, draws.log_uniform(n, 0.3, 1)), draws.uniform(n, 65, 92), draws), x


def from_the_mix(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Some gain a texture that looks like noise, a level that changes from place to place, or a lamp."""
    y, x = blind_pairs(pictures, n, side, 3, 0.55, draws)
    y, x = with_lookalikes(y, x, draws.chance(n, 0.12), draws)
    field = (draws.log_uniform(n, 0.5, 20) * clouds(n, side, draws, side / 8, side / 3)).tanh()
    noise = (y - x) * torch.exp(draws.sometimes(0.08, draws.uniform(n, 0.1, 0.8), 0) * field)
    x = x + draws.chance(n, 0.06) * lamps(n, side, draws) * noise.std((1, 2, 3), keepdim=True)
    return x + noise, x


def beside_lamps(pictures: Pictures, n: int, side: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Linear light with coloured lamps, under noise that is added or multiplies, in colour or not."""
    x = draw(MOSTLY_SMOOTH, pictures, n, side, draws)
    x = torch.lerp(x, x.mean((2, 3), keepdim=True), draws.uniform(n, 0, 1.5).clamp_max(1)) + 0.02
    noise = draws.normal(*x.shape)
    noise = draws.sometimes(0.5, noise[:, :1], noise) * draws.log_uniform(n, 0.02, 0.4)
    noise = noise * draws.sometimes(0.6, x, x.mean((1, 2, 3), keepdim=True))
    light = lamps(n, side, draws) + draws.chance(n, 0.3) * lamps(n, side, draws)
    light = light * draws.uniform(n, 0.4, 1, channels=3) * noise.std((1, 2, 3), keepdim=True)
    grey = draws.chance(n, 0.25)
    y, x = (torch.where(grey, to_grey(part), part) for part in (x + light + noise, x + light))
    return y, x


COUNTS = {
    from_the_mix: 64,
    saved_as_jpeg: 5,
    noiseless: 5,
    bold_and_faint: 3,
    under_a_lattice: 2,
    shaded_fields: 1,
    crowded_stars: 6,
    well_exposed: 5,
    smooth_fields: 3,
    coarse_grain: 5,
    speckled_fields: 1,
}
# Each group has random numbers of its own, so that a change to one leaves the other's examples as they are.
GROUPS = {16: COUNTS, 17: {beside_lamps: 4}}


def batch(pictures: Pictures, number: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """About a hundred examples: each one's kind, and its noisy and clean (samples, Y, X)."""
    for seed, counts in GROUPS.items():
        draws, side = Draws([seed, number], torch.device("cpu")), SIDES[number % len(SIDES)]
        for kind, count in counts.items():
            for y, x in zip(*kind(pictures, count, side, draws), strict=True):
                samples = 1 if (y == y[:1]).all() else 3
                yield kind.__name__, y[:samples].numpy().copy(), x[:samples].numpy().copy()
