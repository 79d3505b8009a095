"""The blind mix: which noises meet which scenes, and how often."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from anynoise.rounding import round_up
from anynoise.training.draws import Draws
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import camera, instruments, noises
from anynoise.training.synthesis.filters import clouds, crop, to_grey
from anynoise.training.synthesis.scenes import THROUGH_A_LENS, Scene, charts, draw, lamps
from anynoise.training.synthesis.specimens import (
    ANYWHERE,
    IN_A_BODY,
    IN_THE_SKY,
    MOSTLY_SMOOTH,
    PRISTINE,
    UNDER_A_MICROSCOPE,
    faint_spots,
)

# Reduced copies are sharper and cleaner than the pictures themselves.
SCALES = (1, 0.75, 0.55)
_BLANKED_SHARE, _LIT_SHARE = 0.025, 0.03


class Ingredient(NamedTuple):
    noise: Callable[[Tensor, Draws], noises.Pair]
    scenes: Mapping[Scene, float]
    colour_share: float
    grey_share: float


# Percentages. Colour comes mostly from cameras, and grey from microscopes, telescopes and scanners. The plain
# noises stand for whatever is not simulated, and for what researchers add themselves.
MIX = (
    Ingredient(instruments.microscope, UNDER_A_MICROSCOPE, 4, 34),
    Ingredient(instruments.telescope, IN_THE_SKY, 3, 9),
    Ingredient(instruments.coherent, IN_A_BODY, 0, 8),
    Ingredient(instruments.tomograph, IN_A_BODY, 0, 8),
    Ingredient(instruments.resonance, IN_A_BODY, 0, 4),
    Ingredient(camera.developed, THROUGH_A_LENS, 16, 1),
    Ingredient(camera.in_camera, THROUGH_A_LENS, 13, 1),
    Ingredient(camera.unknown, THROUGH_A_LENS, 13, 2),
    Ingredient(noises.white, ANYWHERE, 14, 15),
    Ingredient(noises.faint, ANYWHERE, 6, 3),
    Ingredient(noises.uneven, ANYWHERE, 1, 0.5),
    Ingredient(noises.signal_dependent, ANYWHERE, 5, 1),
    Ingredient(noises.shot, ANYWHERE, 5, 0),
    Ingredient(noises.correlated, ANYWHERE, 4.5, 4.5),
    Ingredient(noises.coarse, MOSTLY_SMOOTH, 1, 2.5),
    Ingredient(noises.colourless, MOSTLY_SMOOTH, 3, 0),
    Ingredient(noises.impulse, ANYWHERE, 2, 0.5),
    Ingredient(noises.mixed, ANYWHERE, 3, 0.5),
    Ingredient(noises.compressed, ANYWHERE, 1.5, 1.5),
    Ingredient(noises.none, PRISTINE, 5, 4),
)
# For a short last stage, which teaches a network not to ring beside bold edges between colours.
_CHARTS = Ingredient(noises.white, {charts: 1}, 0, 0)
# A small network needs many of these to tell a faint star from a chance peak of the noise.
_SPOTS = Ingredient(noises.skewed, {faint_spots: 1}, 0, 0)


def with_margin(side: int) -> int:
    """Room for filters that wrap around, in whole JPEG blocks."""
    return round_up(side + 16, 16)


def blind_pairs(
    pictures: Pictures,
    n: int,
    side: int,
    channels: int,
    grey_share: float,
    draws: Draws,
    chart_share: float = 0,
    spot_share: float = 0,
) -> noises.Pair:
    """n shuffled pairs. For a colour network, grey patches fill three equal channels."""
    shares = [(row.colour_share * (1 - grey_share), row.grey_share * grey_share) for row in MIX]
    whole = 100 / (1 - chart_share - spot_share)
    shares.append((whole * chart_share * (channels == 3), 0))
    shares.append((whole * spot_share * (1 - grey_share), whole * spot_share * grey_share))
    counts = draws.split(n, [share for pair in shares for share in pair])
    rows = (*MIX, _CHARTS, _SPOTS)
    groups = list(zip([(row, grey) for row in rows for grey in (False, True)], counts, strict=True))

    pairs = []
    for scenes in {id(row.scenes): row.scenes for row in rows}.values():
        wanted = [(row, grey, count) for (row, grey), count in groups if count and row.scenes is scenes]
        if not wanted:
            continue
        sizes = [count for *_, count in wanted]
        clean = draw(scenes, pictures, sum(sizes), with_margin(side), draws).split(sizes)
        for (row, grey, _), x in zip(wanted, clean, strict=True):
            # A camera sees colour, even for a picture that ends up grey.
            pair = row.noise(to_grey(x) if grey and scenes is not THROUGH_A_LENS else x, draws)
            if grey and scenes is THROUGH_A_LENS:
                pair = to_grey(pair[0]), to_grey(pair[1])
            pairs.append(
                crop(torch.cat([part.expand(-1, channels, -1, -1) for part in pair], 1), side, draws)
            )
    noisy, target = _partly_blanked(_partly_lit(torch.cat(pairs)[draws.order(n)], draws), draws).chunk(2, 1)
    return noisy, target


def _partly_lit(pairs: Tensor, draws: Draws) -> Tensor:
    """A few get a lamp or a bright star, with its highlights compressed as the engine does it."""
    n, side = int(_LIT_SHARE * len(pairs) + draws.host.random()), pairs.shape[-1]
    if n:
        chosen = draws.order(len(pairs))[:n]
        noisy, target = pairs[chosen].chunk(2, 1)
        coloured = (noisy != noisy[:, :1]).flatten(1).any(1).view(n, 1, 1, 1)
        light = lamps(n, side, draws) * torch.where(coloured, draws.uniform(n, 0.4, 1, noisy.shape[1]), 1)
        width = draws.log_uniform(n, 4, 25)
        light = width * torch.log1p(light / width) * (noisy - target).std((1, 2, 3), keepdim=True)
        pairs[chosen] += light.repeat(1, 2, 1, 1)
    return pairs


def _partly_blanked(pairs: Tensor, draws: Draws) -> Tensor:
    """A few get a constant region, as masks and borders leave, which says nothing of the noise beside it."""
    n, side = int(_BLANKED_SHARE * len(pairs) + draws.host.random()), pairs.shape[-1]
    if n:
        blank = clouds(n, side, draws, 12, 40) > draws.uniform(n, 0, 1.2)
        value = draws.sometimes(0.3, draws.uniform(n, 0.3, 2).clamp_max(1), 0)
        chosen = draws.order(len(pairs))[:n]
        pairs[chosen] = torch.where(blank, value, pairs[chosen])
    return pairs
