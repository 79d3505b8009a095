"""The blind mix: which noises meet which scenes, and how often."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from anynoise.rounding import round_up
from anynoise.training.dice import Dice
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import camera, noises
from anynoise.training.synthesis.filters import clouds, crop, to_luma_chroma
from anynoise.training.synthesis.scenes import (
    EVERYDAY,
    IN_A_LABORATORY,
    IN_THE_SKY,
    PRISTINE,
    THROUGH_A_LENS,
    Scene,
    draw,
)

# Reduced copies are sharper and cleaner than the pictures themselves.
SCALES = (1, 0.75, 0.55)
_BLANKED_SHARE = 0.025


class Ingredient(NamedTuple):
    noise: Callable[[Tensor, Dice], noises.Pair]
    scenes: Mapping[Scene, float]
    colour_share: float
    grey_share: float


MIX = (
    Ingredient(noises.white, EVERYDAY, 27, 24),
    Ingredient(noises.faint, EVERYDAY, 15, 4),
    Ingredient(noises.uneven, EVERYDAY, 1.5, 1),
    Ingredient(noises.signal_dependent, EVERYDAY, 13, 1.5),
    Ingredient(noises.shot, EVERYDAY, 32, 0),
    Ingredient(noises.correlated, EVERYDAY, 5.5, 3.5),
    Ingredient(noises.stripes, EVERYDAY, 0.3, 0.7),
    Ingredient(noises.impulse, EVERYDAY, 2.5, 0.6),
    Ingredient(noises.mixed, EVERYDAY, 5.5, 0.7),
    Ingredient(noises.compressed, EVERYDAY, 1.5, 0.5),
    Ingredient(noises.none, PRISTINE, 5, 1.4),
    Ingredient(camera.developed, THROUGH_A_LENS, 12, 0),
    Ingredient(camera.in_camera, THROUGH_A_LENS, 9, 0),
    Ingredient(camera.unknown, THROUGH_A_LENS, 10, 0),
    Ingredient(noises.photons, IN_A_LABORATORY, 1, 6),
    Ingredient(noises.rician, IN_A_LABORATORY, 0, 0.7),
    Ingredient(noises.high_range, IN_A_LABORATORY, 0.5, 2),
    Ingredient(noises.white, IN_THE_SKY, 0, 2),
)


def with_margin(side: int) -> int:
    """Room for filters that wrap around, in whole JPEG blocks."""
    return round_up(side + 16, 16)


def blind_pairs(pictures: Pictures, n: int, side: int, channels: int, dice: Dice) -> noises.Pair:
    """n shuffled pairs. For a colour network, grey patches fill three equal channels."""
    shares = [(row.colour_share * (channels == 3), row.grey_share) for row in MIX]
    counts = dice.split(n, [share for pair in shares for share in pair])
    groups = list(zip([(row, grey) for row in MIX for grey in (False, True)], counts, strict=True))

    pairs = []
    for scenes in {id(row.scenes): row.scenes for row in MIX}.values():
        wanted = [(row, grey, count) for (row, grey), count in groups if count and row.scenes is scenes]
        if not wanted:
            continue
        sizes = [count for *_, count in wanted]
        clean = draw(scenes, pictures, sum(sizes), with_margin(side), dice).split(sizes)
        for (row, grey, _), x in zip(wanted, clean, strict=True):
            pair = row.noise(to_luma_chroma(x)[:, :1] if grey else x, dice)
            pairs.append(crop(torch.cat([part.expand(-1, channels, -1, -1) for part in pair], 1), side, dice))
    noisy, target = _partly_blanked(torch.cat(pairs)[dice.order(n)], dice).chunk(2, 1)
    return noisy, target


def _partly_blanked(pairs: Tensor, dice: Dice) -> Tensor:
    """A few get a constant region, as masks and borders leave, which says nothing of the noise beside it."""
    n, side = int(_BLANKED_SHARE * len(pairs) + dice.host.random()), pairs.shape[-1]
    if n:
        blank = clouds(n, side, dice, 12, 40) > dice.uniform(n, 0, 1.2)
        value = dice.sometimes(0.3, dice.uniform(n, 0.3, 2).clamp_max(1), 0)
        chosen = dice.order(len(pairs))[:n]
        pairs[chosen] = torch.where(blank, value, pairs[chosen])
    return pairs
