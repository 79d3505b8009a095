"""A simulated camera: noise on a Bayer sensor, and what developing the picture does to it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.draws import Draws
from anynoise.training.synthesis.filters import (
    as_saved,
    blur,
    clouds,
    filtered,
    frequencies,
    jpeg,
    recolour,
    to_luma_chroma,
    to_rgb,
    unit,
)


def developed(x: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """A raw file developed with no noise reduction, often of a dim scene."""
    n = len(x)
    x = _with_highlights(x * draws.uniform(n, 0.2, 1.1).clamp_max(1), draws)
    noisy, average, _ = _expose(x, draws.log_uniform(n, 4e-4, 5e-2), draws)
    return as_saved(noisy), average.clamp(0, 1)


def in_camera(x: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """A camera's own JPEG: the noise is smoothed, sharpened again and compressed."""
    n = len(x)
    x = _with_highlights(_without_grain(x, draws) * draws.uniform(n, 0.5, 1.3).clamp_max(1), draws)
    noisy, x, mirrored = _expose(x, draws.log_uniform(n, 1.3e-4, 9e-3), draws)
    # A camera reduces the noise before its tone curve, so what is left does not darken the picture.
    noise = to_luma_chroma(noisy - mirrored) / 2
    luma, chroma = noise[:, :1], noise[:, 1:]

    smoothed = blur(luma, draws.uniform(n, 0.35, 1.2))
    # Noise reduction lets the largest excursions through, and holds back at edges.
    spared = draws.sometimes(0.4, draws.uniform(n, 0, 0.6), 0) * (unit(luma).abs() - 1).clamp(0, 1)
    luma = torch.lerp(smoothed, luma, spared)
    luma = luma + draws.uniform(n, -0.3, 1.2) * (luma - blur(luma, draws.uniform(n, 0.8, 2)))
    grey = x.mean(1, keepdim=True)
    edges = (blur((grey - blur(grey, 1.5)).abs(), 1.5) / 0.02).clamp(0, 1)
    luma = luma * draws.log_uniform(n, 0.5, 1.4) * (1 + draws.uniform(n, 0, 1.2) * edges)

    fine = blur(chroma, draws.uniform(n, 0.6, 2.2)) * draws.log_uniform(n, 0.1, 1)
    blotches = blur(chroma, draws.log_uniform(n, 1.6, 6)) * draws.log_uniform(n, 0.3, 2)
    left = to_rgb(torch.cat([luma, fine + blotches], 1))
    y = x + draws.sometimes(0.5, _disguised(left, draws), left)
    # Many programs save a picture again, at a quality near 75.
    quality = draws.sometimes(0.2, draws.uniform(n, 70, 85), 100 - draws.log_uniform(n, 1.5, 22))
    return draws.sometimes(0.85, jpeg(y, quality, draws), as_saved(y)), x.clamp(0, 1)


def unknown(x: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Grain of any spectrum, colour and dependence on the signal, for the cameras that are not simulated."""
    n = len(x)
    x = _without_grain(x, draws) * draws.uniform(n, 0.3, 1.3).clamp_max(1)
    down, across = frequencies(x)
    radius = torch.hypot(down, across * draws.sometimes(0.3, draws.log_uniform(n, 0.7, 1.4), 1))

    def band(channels: int, coarsest: float) -> Tensor:
        corner, steepness = draws.log_uniform(n, coarsest, 0.5), draws.uniform(n, 1.5, 5)
        response = (1 + (radius / corner) ** (2 * steepness)).rsqrt() + draws.log_uniform(n, 0.003, 0.3)
        sharpening = 1 + draws.sometimes(0.4, draws.uniform(n, 0, 12), 0) * radius
        return unit(filtered(draws.normal(n, channels, *x.shape[2:]), response * sharpening))

    chroma = band(2, 0.04) * draws.log_uniform(n, 0.2, 1.3) * draws.log_uniform(n, 0.7, 1.4, channels=2)
    noise = recolour(to_rgb(torch.cat([band(1, 0.14), chroma], 1)), _noise_colours(n, draws))
    clumping = draws.sometimes(0.5, draws.uniform(n, 0, 0.5), 0)
    noise = noise * torch.exp(clumping * clouds(n, x.shape[2], draws, 0.5, 3))
    tone = x + draws.log_uniform(n, 0.03, 0.3)
    tone = draws.sometimes(0.5, tone, tone.mean(1, keepdim=True))
    level = draws.log_uniform(n, 1.2, 22) / 255 * unit(tone ** draws.uniform(n, -0.8, 0.4))
    y = x + level * noise
    return draws.sometimes(0.5, jpeg(y, 100 - draws.log_uniform(n, 1.5, 15), draws), as_saved(y)), x


def _without_grain(x: Tensor, draws: Draws) -> Tensor:
    """The pictures' own faint grain is a camera's noise too, and must not be taught as detail to keep."""
    detail = x - blur(x, draws.uniform(len(x), 1.2, 2.5))
    grain = (draws.log_uniform(len(x), 1, 5) / 255) ** 2
    return x - detail * grain / (grain + blur(detail.square().mean(1, keepdim=True), 2).clamp_min(0))


def _noise_colours(n: int, draws: Draws) -> Tensor:
    """Matrices that quieten green, and make red and blue move together, as they do in many cameras.

    Without them, noise from magenta to green is taken for texture.
    """
    same = torch.eye(3, device=draws.device)
    gains = draws.log_uniform(n, 0.85, 1.25, channels=3)
    gains[:, 1:2] = draws.log_uniform(n, 0.5, 1.1)
    matrices = gains.transpose(1, 2) * torch.lerp(same, same.flip(0), draws.uniform(n, 0, 0.28))
    return draws.sometimes(0.65, matrices, same)[:, 0]


def _with_highlights(x: Tensor, draws: Draws) -> Tensor:
    """Lamps and glints far above white, which clip to a patch with no noise in it."""
    n, _, side, _ = x.shape
    glare = (clouds(n, side, draws, 3, 20) - draws.uniform(n, 0.8, 2.5)).clamp(0, 1)
    return x + draws.sometimes(0.15, draws.log_uniform(n, 1, 5), 0) * glare


def _expose(x: Tensor, shot: Tensor, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
    """Undo the tone curve, colour matrix and white balance; add the sensor's noise; redo them.

    The second picture is the average of many such frames, taken in linear light. The third is the first
    with its noise negated.
    """
    n, _, side, _ = x.shape
    toe, gamma = draws.log_uniform(n, 0.02, 0.12), draws.uniform(n, 1.9, 2.5)
    black = (toe / (1 + toe)) ** gamma
    linear = ((x + toe) / (1 + toe)) ** gamma - black

    typical = torch.tensor([[0, 0.6, 0.15], [0.25, 0, 0.3], [0.05, 0.65, 0]]).to(x.device, non_blocking=True)
    crosstalk = typical * (0.4 + 1.2 * draws.random(n, 3, 3)) * draws.uniform(n, 0, 1.1)[:, 0]
    matrix = torch.diag_embed(1 + crosstalk.sum(2)) - crosstalk
    gains = draws.uniform(n, 1.2, 2.7, channels=3)
    gains[:, 1] = 1
    sensor = recolour(linear, torch.linalg.inv_ex(matrix).inverse).clamp_min(0) / gains

    sites = torch.zeros(1, 3, side, side, device=x.device)
    sites[:, 0, ::2, ::2] = sites[:, 1, 1::2, ::2] = sites[:, 1, ::2, 1::2] = sites[:, 2, 1::2, 1::2] = 1
    clean = (sensor * sites).sum(1, keepdim=True)
    read = shot * draws.log_uniform(n, 0.2, 4) + 1e-4
    banding = draws.sometimes(0.2, draws.uniform(n, 0, 0.15), 0) * draws.normal(n, 1, side, 1)
    noisy = clean + (shot * clean + read**2).sqrt() * draws.normal(n, 1, side, side) + read * banding
    # Where the raw file clips at black, so does its average: the shadows are a little raised.
    clipped = draws.chance(n, 0.7)
    noisy = torch.where(clipped, noisy.clamp_min(0), noisy)
    deviation = (shot * sensor + read**2).sqrt()
    height = sensor / deviation
    raised = clipped * (
        deviation * 0.3989 * torch.exp(-0.5 * height**2) - sensor * torch.special.ndtr(-height)
    )

    balance = (gains * sites).sum(1, keepdim=True)
    noise = _demosaic((noisy - clean) * balance, noisy * balance, sites, draws)
    noise = draws.sometimes(0.85, _disguised(noise, draws), noise)

    def develop(light: Tensor) -> Tensor:
        return (light.clamp_min(0) + black) ** (1 / gamma) * (1 + toe) - toe

    matrix = _noise_colours(n, draws) @ matrix
    # The colour matrix drives some of the noise below black, where it is clipped once more.
    exposed = linear + recolour(noise, matrix)
    expected = linear + recolour(raised * gains, matrix)
    average = expected + blur((-exposed).clamp_min(0), 4)
    return develop(exposed), develop(average), develop(2 * expected - exposed)


def _demosaic(mosaic: Tensor, guide: Tensor, sites: Tensor, draws: Draws) -> Tensor:
    """A family of methods: bilinear or sharing detail between colours, blind or led by `guide`'s edges."""
    n = len(mosaic)

    def around(plane: Tensor, step: int, axis: int) -> Tensor:
        return (plane.roll(step, axis) + plane.roll(-step, axis)) / 2

    def roughness(axis: int) -> Tensor:
        change = (guide.roll(1, axis) - guide.roll(-1, axis)).abs() + 2 * (
            guide - around(guide, 2, axis)
        ).abs()
        return draws.sometimes(0.9, F.avg_pool2d(change, 3, 1, 1), change)

    sharing = draws.sometimes(0.7, draws.uniform(n, 0.6, 1.4).clamp_max(1), 0)
    down, across = (
        around(mosaic, 1, axis) + sharing * (mosaic - around(mosaic, 2, axis)) / 2 for axis in (2, 3)
    )
    sideways = draws.sometimes(0.6, (roughness(3) < roughness(2)).float(), 0.5)
    green = torch.where(sites[:, 1:2] > 0, mosaic, torch.lerp(down, across, sideways))

    base = green * draws.sometimes(0.85, draws.uniform(n, 0.6, 2).clamp_max(1), 0)
    others = (mosaic - base) * sites[:, ::2]
    for axis in (2, 3):
        others = others + around(others, 1, axis)
    rough = torch.cat([others[:, :1] + base, green, others[:, 1:] + base], 1)

    # Refining smooths the colours' differences, and puts each measured sample back.
    sideways = draws.sometimes(0.7, sideways, 0.5)
    hues = rough - green
    hues = torch.lerp(
        hues, torch.lerp(around(hues, 1, 2), around(hues, 1, 3), sideways), draws.uniform(n, 0.3, 0.8)
    )
    return draws.sometimes(0.4, hues + mosaic - (hues * sites).sum(1, keepdim=True), rough)


def _disguised(noise: Tensor, draws: Draws) -> Tensor:
    """The noise with another spectrum, and some fresh noise of its local size.

    A network learns the exact traces of a few demosaicing methods, and then takes any other's for texture.
    """
    n = len(noise)
    down, across = (2 * torch.pi * along for along in frequencies(noise))
    shapes = [
        (down.cos() + across.cos()) / 2,
        down.cos() * across.cos(),
        ((2 * down).cos() + (2 * across).cos()) / 2,
    ]
    # Every shape is 1 at zero frequency, so the mean stays.
    tilt = sum(
        (0.15 * draws.normal(n, 1, 1, 1) + 0.15 * draws.normal(n, 3, 1, 1)) * (shape - 1) for shape in shapes
    )
    response = torch.exp(draws.uniform(n, 0.2, 1.2) * tilt)
    as_luma_chroma = draws.chance(n, 0.6)
    noise = filtered(torch.where(as_luma_chroma, to_luma_chroma(noise), noise), response)
    noise = torch.where(as_luma_chroma, to_rgb(noise), noise)

    fresh = draws.normal(*noise.shape) * draws.uniform(n) + draws.normal(
        n, 1, *noise.shape[2:]
    ) * draws.uniform(n)
    fresh = fresh - draws.uniform(n) * blur(fresh, draws.uniform(n, 0.6, 1.5))
    size = blur(noise.square(), 4).clamp_min(0).sqrt()
    noise = noise + draws.sometimes(0.5, draws.uniform(n, 0, 0.6), 0) * size * fresh
    # Good demosaicing leaves no chequerboard in the brightness.
    chequered = ((1 - down.cos()) * (1 - across.cos()) / 4) ** draws.uniform(n, 1, 4)
    return noise - draws.sometimes(0.5, draws.uniform(n, 0.4, 0.9), 0) * filtered(noise[:, 1:2], chequered)
