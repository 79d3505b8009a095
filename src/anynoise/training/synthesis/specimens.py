"""Clean patches of what instruments look at."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.draws import Draws
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import scenes
from anynoise.training.synthesis.filters import blur, clouds, filtered, frequencies, unit


def _stained(x: Tensor, draws: Draws) -> Tensor:
    """Grey patches in colour, with a peak of 1 at most."""
    return x / (x.amax((1, 2, 3), keepdim=True) + 1e-6) * draws.uniform(len(x), 0.4, 1, channels=3)


def fractal(n: int, side: int, draws: Draws, flattest: float, steepest: float) -> Tensor:
    """A field of unit size whose amplitudes fall as a power of the frequency."""
    seed = draws.normal(n, 1, side, side)
    radius = torch.hypot(*frequencies(seed)) + draws.log_uniform(n, 0.005, 0.06)
    return unit(filtered(seed, radius ** -draws.uniform(n, flattest, steepest)))


def micrographs(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """The grey pictures, where they are not empty."""
    x = pictures.patches(4 * n, side, draws, grey=True)[:, :1]
    detail = (x[:, 0, ::4, 2:] - x[:, 0, ::4, :-2]).abs().mean((1, 2))
    x = x[torch.multinomial(detail**2 + 1e-8, n, generator=draws.generator)]
    # Their own faint noise must not be taught as detail.
    return _stained(blur(x, 0.6).clamp_min(0) ** draws.log_uniform(n, 0.6, 1.4), draws)


def nebulae(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Log-normal fields: gas, cytoplasm and terrain, which have detail at every scale and no edges."""
    return _stained(torch.exp(draws.log_uniform(n, 0.15, 1.3) * fractal(n, side, draws, 1, 2.4)), draws)


def fibres(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Bundles of filaments that cross, or layers that bend together."""
    x = torch.zeros(n, 1, side, side, device=draws.device)
    down, across = frequencies(x)
    for share in (1, 0.5):
        angle = draws.sometimes(0.2, 0.2 * draws.normal(n, 1, 1, 1), draws.uniform(n, 0, 3.142))
        along, athwart = across * angle.cos() + down * angle.sin(), down * angle.cos() - across * angle.sin()
        fan = draws.log_uniform(n, 0.004, 0.03) + draws.uniform(n, 0, 0.2) * athwart.abs()
        response = torch.exp(-0.5 * (along / fan) ** 2) * (athwart.abs() + 0.02) ** -draws.uniform(
            n, 0.3, 1.3
        )
        lines = torch.exp(draws.uniform(n, 0.2, 0.9) * unit(filtered(draws.normal(*x.shape), response)))
        cover = torch.sigmoid(
            draws.log_uniform(n, 1, 12) * (clouds(n, side, draws, 6, 40) + draws.uniform(n))
        )
        x = x + draws.chance(n, share) * lines * cover
    return _stained(x + draws.log_uniform(n, 0.02, 1), draws)


def strands(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Separate specks, rods or long threads that cross: vesicles, mitochondria, a cytoskeleton, neurites."""
    count, points, fine = 400, 160, 2 * side
    length = draws.log_uniform(n, 1, 100)
    heading = draws.uniform(n, 0, 6.283) + draws.log_uniform(n, 0.1, 5) * draws.normal(n, 1, count, 1)
    bends = draws.log_uniform(n, 0.005, 0.15) * draws.normal(n, 1, count, points).cumsum(3)
    steps = length / points * (0.4 + draws.random(n, 1, count, 1))
    path = (steps * torch.cat([(heading + bends).sin(), (heading + bends).cos()], 1)).cumsum(3)
    rows, columns = ((2 * (path + side * draws.random(n, 2, count, 1))).long() % fine).unbind(1)
    lit = draws.random(n, 1, count, 1) < draws.log_uniform(n, 0.03, 1)
    light = (lit * torch.exp(draws.uniform(n, 0.2, 1) * draws.normal(n, 1, count, 1))).expand_as(bends)
    x = torch.zeros(n, fine**2, device=draws.device)
    x = x.scatter_add(1, (rows * fine + columns).flatten(1), light.flatten(1)).view(n, 1, fine, fine)
    x = unit(blur(F.avg_pool2d(x, 2), draws.log_uniform(n, 0.5, 1.3)))
    body = torch.sigmoid(
        draws.log_uniform(n, 1, 15) * (clouds(n, side, draws, 8, 40) + draws.uniform(n, 0, 2))
    )
    return _stained(body * (x + draws.log_uniform(n, 0.05, 3)) + draws.log_uniform(n, 0.02, 1), draws)


def packed(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Cells or grains side by side, with bright or dark walls and some with nuclei."""
    count, line = 48, torch.arange(side, device=draws.device)
    # The pattern repeats, so that few seeds fill a patch with small cells.
    period, stretch = draws.log_uniform(n, 60, 300), draws.log_uniform(n, 0.75, 1.33)
    apart = []
    for along in (line[:, None] * stretch, line / stretch):
        warped = along + draws.uniform(n, 0, 0.015) * period * clouds(n, side, draws, 6, 20)
        apart.append((warped / period - draws.random(n, count, 1, 1)).remainder(1) - 0.5)
    distances = torch.hypot(*apart)
    nearest, owner = distances.min(1, keepdim=True)
    to_wall = period * (distances.scatter_(1, owner, 1).amin(1, keepdim=True) - nearest) / 2
    own = draws.random(n, count).gather(1, owner.flatten(1)).view_as(nearest)
    walls = torch.exp(-0.5 * (to_wall / draws.log_uniform(n, 0.5, 2)) ** 2)
    walls = walls * torch.exp(draws.uniform(n, 0, 0.6) * clouds(n, side, draws, 2, 12))
    nuclei = torch.sigmoid(2 * period * (draws.uniform(n, 0.025, 0.07) - nearest)) * (1 - walls).clamp_min(0)
    inside = draws.log_uniform(n, 0.05, 1) * (1 + draws.uniform(n, 0, 2) * own)
    x = inside * (1 + draws.sometimes(0.5, draws.log_uniform(n, 0.5, 15), 0) * nuclei)
    x = draws.sometimes(0.6, x + walls, x * torch.exp(-draws.uniform(n, 0, 2) * walls))
    return _stained(x, draws)


def granular(x: Tensor, draws: Draws) -> Tensor:
    """No specimen is even: whatever rises from the ground has a texture, down to the optics' limit."""
    n, side = len(x), x.shape[-1]
    contrast, ground = draws.sometimes(0.65, draws.log_uniform(n, 0.08, 0.7), 0), x.amin((2, 3), keepdim=True)
    texture = unit(blur(fractal(n, side, draws, 0.3, 1.4), 0.6))
    return ground + (x - ground) * torch.exp(contrast * texture - contrast**2 / 2)


def tissue(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Organs in a slice: even or mottled regions, some with a rim, from bold to barely visible."""
    x = draws.uniform(n, 0.2, 0.6)
    for _ in range(4):
        outline = fractal(n, side, draws, 2.2, 4) - draws.uniform(n, 0, 1.8)
        contrast = draws.log_uniform(n, 0.02, 0.6) * draws.uniform(n, -1, 1.5).sign()
        mottle = draws.sometimes(0.5, draws.uniform(n, 0, 0.5), 0) * clouds(n, side, draws, 0.8, 3)
        rim = draws.sometimes(0.3, draws.uniform(n, 0, 2), 0) * torch.exp(-12 * outline.abs())
        x = x + (outline > 0) * contrast * (1 + mottle + rim)
    return _stained(x.clamp_min(0.01), draws)


def lattice(n: int, side: int, draws: Draws) -> Tensor:
    """One to three waves of unit size in all, slightly strained, and peaked as atoms are."""
    line = torch.arange(side, device=draws.device)
    period, angle = draws.log_uniform(n, 2.6, 20), draws.uniform(n, 0, 6.283)
    angle = draws.sometimes(0.15, (angle / 1.571).round() * 1.571, angle)
    count, regular = draws.uniform(n, 1, 4).floor(), draws.chance(n, 0.6)
    strain = draws.sometimes(0.5, draws.log_uniform(n, 0.05, 1.5), 0) * clouds(n, side, draws, 12, 40)
    x = torch.zeros(n, 1, side, side, device=draws.device)
    for wave in range(3):
        turn = angle + 3.1416 * wave / count + ~regular * draws.uniform(n, -0.3, 0.3)
        length = period * torch.where(regular, 1, draws.log_uniform(n, 0.9, 1.5))
        distance = line * turn.cos() + line[:, None] * turn.sin() + strain
        x += (wave < count) * torch.cos(6.283 * (distance / length + draws.uniform(n)))
    x = x + draws.sometimes(0.4, draws.uniform(n, -0.3, 0.3), 0) * (period > 5) * x**2
    return unit(x - x.mean((1, 2, 3), keepdim=True))


def crystals(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Lattices that fill the frame or a grain of it."""
    cover = draws.sometimes(0.4, torch.sigmoid(6 * (clouds(n, side, draws, 10, 40) + 0.5)), 1)
    ground = 1 + draws.uniform(n, 0, 0.2) * clouds(n, side, draws, 5, 40)
    return _stained(
        (ground + draws.uniform(n, 0.1, 0.4) * cover * lattice(n, side, draws)).clamp_min(0), draws
    )


def sky(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Stars from under the noise to far above the ground, some narrower than a pixel."""
    glow = draws.sometimes(0.4, draws.log_uniform(n, 0.1, 3), 0) * nebulae(pictures, n, side, draws)
    stars = scenes.point_sources(n, side, draws, draws.log_uniform(n, 0.5, 100), narrowest=0.42)
    return 0.1 * (1 + glow + stars * draws.uniform(n, 0.5, 1, channels=3))


def faint_spots(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """An even ground, bare or with spots whose peaks are 0.1 to 0.8 above it."""
    peak = draws.sometimes(0.7, draws.log_uniform(n, 0.1, 0.8), 0) * draws.log_uniform(
        n, 0.6, 1.4, channels=3
    )
    return 0.3 + peak * scenes.point_sources(n, side, draws, 1, narrowest=0.8)


def crowded_sky(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Up to a star on every pixel, with a power law of brightness. They look much like heavy-tailed noise."""
    # At twice the size, so that stars fall between pixels too.
    dust = torch.exp(draws.uniform(n, 0, 0.7) * clouds(n, 2 * side, draws, 12, 80))
    present = draws.random(*dust.shape) < draws.log_uniform(n, 0.0005, 0.3) * dust
    flux = draws.random(*dust.shape).clamp_min(1e-5) ** -draws.uniform(n, 0.65, 1.5)
    width = draws.log_uniform(n, 0.5, 3.5)
    stars = blur(present * (flux * draws.log_uniform(n, 0.02, 2)).clamp_max(300), width) * (1 + 4 * width**2)
    stars = stars + draws.sometimes(0.6, draws.uniform(n, 0, 0.5), 0) * blur(stars, 3 * width)
    glow = draws.sometimes(0.6, draws.log_uniform(n, 0.1, 5), 0) * nebulae(pictures, n, side, draws)
    return 0.1 * (1 + glow + F.avg_pool2d(stars, 2).clamp_min(0) * draws.uniform(n, 0.5, 1, channels=3))


def terrain(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Land from above: detail down to the pixel, and clusters of clouds or roofs that are no larger."""
    land = draws.sometimes(
        0.5, nebulae(pictures, n, side, draws), scenes.photographs(pictures, n, side, draws)
    )
    land = land * torch.exp(draws.uniform(n, 0, 0.3) * fractal(n, side, draws, 0.5, 1.2))
    cover = fractal(n, side, draws, 0.25, 0.9) + draws.uniform(n, 0.3, 1) * clouds(n, side, draws, 4, 25)
    white = ((cover - draws.uniform(n, 1.2, 3.2)) * draws.log_uniform(n, 0.4, 3)).clamp(0, 1)
    return torch.lerp(land * draws.uniform(n, 0.2, 0.8), torch.ones_like(land), white).clamp(0, 1)


def regions(pictures: Pictures, n: int, side: int, draws: Draws) -> Tensor:
    """Wide, even fields with sharp borders, gently shaded."""
    x = sum(draws.uniform(n, 0, 1.2) * (clouds(n, side, draws, 10, 50) > 0.3) for _ in range(3))
    shading = draws.sometimes(0.5, draws.uniform(n, 0, 0.3), 0) * clouds(n, side, draws, 15, 50)
    return _stained(blur(torch.exp(x + shading), draws.log_uniform(n, 0.2, 1.5)), draws)


ANYWHERE: Mapping[scenes.Scene, float] = {**scenes.EVERYDAY, terrain: 2}
PRISTINE: Mapping[scenes.Scene, float] = {**ANYWHERE, scenes.lettering: 12, terrain: 10}
MOSTLY_SMOOTH: Mapping[scenes.Scene, float] = {
    scenes.soft: 45,
    regions: 25,
    scenes.photographs: 10,
    scenes.collages: 10,
    tissue: 5,
    scenes.flats: 5,
}
UNDER_A_MICROSCOPE: Mapping[scenes.Scene, float] = {
    scenes.cells: 13,
    strands: 14,
    packed: 8,
    micrographs: 14,
    nebulae: 14,
    fibres: 12,
    scenes.photographs: 12,
    scenes.stars: 5,
    tissue: 4,
    crystals: 5,
    scenes.flats: 9,
}
IN_A_BODY: Mapping[scenes.Scene, float] = {
    tissue: 40,
    regions: 8,
    scenes.photographs: 22,
    fibres: 12,
    nebulae: 10,
    scenes.cells: 6,
    micrographs: 5,
    scenes.flats: 5,
}
IN_THE_SKY: Mapping[scenes.Scene, float] = {sky: 2, crowded_sky: 2, scenes.stars: 1}
