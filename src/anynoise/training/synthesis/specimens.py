"""Clean patches of what instruments look at."""

from collections.abc import Mapping

import torch
from torch import Tensor

from anynoise.training.dice import Dice
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import scenes
from anynoise.training.synthesis.filters import blur, clouds, filtered, frequencies, unit


def _stained(x: Tensor, dice: Dice) -> Tensor:
    """Grey patches in colour, with a peak of 1 at most."""
    return x / (x.amax((1, 2, 3), keepdim=True) + 1e-6) * dice.uniform(len(x), 0.4, 1, channels=3)


def fractal(n: int, side: int, dice: Dice, flattest: float, steepest: float) -> Tensor:
    """A field of unit size whose amplitudes fall as a power of the frequency."""
    seed = dice.normal(n, 1, side, side)
    radius = torch.hypot(*frequencies(seed)) + dice.log_uniform(n, 0.005, 0.06)
    return unit(filtered(seed, radius ** -dice.uniform(n, flattest, steepest)))


def micrographs(pictures: Pictures, n: int, side: int, dice: Dice) -> Tensor:
    """The grey pictures, where they are not empty."""
    x = pictures.patches(4 * n, side, dice, grey=True)[:, :1]
    detail = (x[:, 0, ::4, 2:] - x[:, 0, ::4, :-2]).abs().mean((1, 2))
    x = x[torch.multinomial(detail**2 + 1e-8, n, generator=dice.generator)]
    # Their own faint noise must not be taught as detail.
    return _stained(blur(x, 0.6).clamp_min(0) ** dice.log_uniform(n, 0.6, 1.4), dice)


def nebulae(pictures: Pictures, n: int, side: int, dice: Dice) -> Tensor:
    """Log-normal fields: gas, cytoplasm and terrain, which have detail at every scale and no edges."""
    return _stained(torch.exp(dice.log_uniform(n, 0.15, 1.3) * fractal(n, side, dice, 1, 2.4)), dice)


def fibres(pictures: Pictures, n: int, side: int, dice: Dice) -> Tensor:
    """Bundles of filaments that cross, or layers that bend together."""
    x = torch.zeros(n, 1, side, side, device=dice.device)
    down, across = frequencies(x)
    for share in (1, 0.5):
        angle = dice.sometimes(0.2, 0.2 * dice.normal(n, 1, 1, 1), dice.uniform(n, 0, 3.142))
        along, athwart = across * angle.cos() + down * angle.sin(), down * angle.cos() - across * angle.sin()
        fan = dice.log_uniform(n, 0.004, 0.03) + dice.uniform(n, 0, 0.2) * athwart.abs()
        response = torch.exp(-0.5 * (along / fan) ** 2) * (athwart.abs() + 0.02) ** -dice.uniform(n, 0.3, 1.3)
        lines = torch.exp(dice.uniform(n, 0.2, 0.9) * unit(filtered(dice.normal(*x.shape), response)))
        cover = torch.sigmoid(dice.log_uniform(n, 1, 12) * (clouds(n, side, dice, 6, 40) + dice.uniform(n)))
        x = x + dice.chance(n, share) * lines * cover
    return _stained(x + dice.log_uniform(n, 0.02, 1), dice)


def tissue(pictures: Pictures, n: int, side: int, dice: Dice) -> Tensor:
    """Organs in a slice: even or mottled regions, some with a rim, from bold to barely visible."""
    x = dice.uniform(n, 0.2, 0.6)
    for _ in range(4):
        outline = fractal(n, side, dice, 2.2, 4) - dice.uniform(n, 0, 1.8)
        contrast = dice.log_uniform(n, 0.02, 0.6) * dice.uniform(n, -1, 1.5).sign()
        mottle = dice.sometimes(0.5, dice.uniform(n, 0, 0.5), 0) * clouds(n, side, dice, 0.8, 3)
        rim = dice.sometimes(0.3, dice.uniform(n, 0, 2), 0) * torch.exp(-12 * outline.abs())
        x = x + (outline > 0) * contrast * (1 + mottle + rim)
    return _stained(x.clamp_min(0.01), dice)


def lattice(n: int, side: int, dice: Dice) -> Tensor:
    """One to three waves of unit size in all, slightly strained, and peaked as atoms are."""
    line = torch.arange(side, device=dice.device)
    period, angle = dice.log_uniform(n, 2.6, 20), dice.uniform(n, 0, 6.283)
    angle = dice.sometimes(0.15, (angle / 1.571).round() * 1.571, angle)
    count, regular = dice.uniform(n, 1, 4).floor(), dice.chance(n, 0.6)
    strain = dice.sometimes(0.5, dice.log_uniform(n, 0.05, 1.5), 0) * clouds(n, side, dice, 12, 40)
    x = torch.zeros(n, 1, side, side, device=dice.device)
    for wave in range(3):
        turn = angle + 3.1416 * wave / count + ~regular * dice.uniform(n, -0.3, 0.3)
        length = period * torch.where(regular, 1, dice.log_uniform(n, 0.9, 1.5))
        distance = line * turn.cos() + line[:, None] * turn.sin() + strain
        x += (wave < count) * torch.cos(6.283 * (distance / length + dice.uniform(n)))
    x = x + dice.sometimes(0.4, dice.uniform(n, -0.3, 0.3), 0) * (period > 5) * x**2
    return unit(x - x.mean((1, 2, 3), keepdim=True))


def crystals(pictures: Pictures, n: int, side: int, dice: Dice) -> Tensor:
    """Lattices that fill the frame or a grain of it."""
    cover = dice.sometimes(0.4, torch.sigmoid(6 * (clouds(n, side, dice, 10, 40) + 0.5)), 1)
    ground = 1 + dice.uniform(n, 0, 0.2) * clouds(n, side, dice, 5, 40)
    return _stained((ground + dice.uniform(n, 0.1, 0.4) * cover * lattice(n, side, dice)).clamp_min(0), dice)


def sky(pictures: Pictures, n: int, side: int, dice: Dice) -> Tensor:
    """Stars from under the noise to far above the ground, some narrower than a pixel."""
    glow = dice.sometimes(0.4, dice.log_uniform(n, 0.1, 3), 0) * nebulae(pictures, n, side, dice)
    stars = scenes.point_sources(n, side, dice, dice.log_uniform(n, 0.5, 100), narrowest=0.42)
    return 0.1 * (1 + glow + stars * dice.uniform(n, 0.5, 1, channels=3))


UNDER_A_MICROSCOPE: Mapping[scenes.Scene, float] = {
    scenes.cells: 20,
    micrographs: 16,
    nebulae: 18,
    fibres: 12,
    scenes.photographs: 14,
    scenes.stars: 5,
    tissue: 4,
    crystals: 5,
    scenes.flats: 9,
}
IN_A_BODY: Mapping[scenes.Scene, float] = {
    tissue: 40,
    scenes.photographs: 22,
    fibres: 12,
    nebulae: 10,
    scenes.cells: 6,
    micrographs: 5,
    scenes.flats: 5,
}
IN_THE_SKY: Mapping[scenes.Scene, float] = {sky: 2, scenes.stars: 1}
