"""Filters whose settings differ from patch to patch. They wrap around, so patches carry a margin."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.draws import Draws

_LUMA_CHROMA = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))
_CHROMA_LUMA = ((1, 0, 1.402), (1, -0.344136, -0.714136), (1, 1.772, 0))


def frequencies(x: Tensor) -> tuple[Tensor, Tensor]:
    """Cycles a pixel along Y and X, laid out as `filtered` wants its response."""
    return torch.fft.fftfreq(x.shape[-2], device=x.device)[:, None], torch.fft.rfftfreq(
        x.shape[-1], device=x.device
    )


def filtered(x: Tensor, response: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(x) * response, x.shape[-2:])


def blur(x: Tensor, sigma: Tensor | float, sigma_x: Tensor | None = None) -> Tensor:
    """Convolve with a sampled Gaussian, which unlike a Gaussian response does not ring."""

    def response(side: int, width: Tensor | float) -> Tensor:
        distance = torch.fft.fftfreq(side, 1 / side, device=x.device)
        kernel = torch.exp(-0.5 * (distance / width) ** 2).reshape(-1, 1, 1, side)
        return torch.fft.fft(kernel / kernel.sum(-1, keepdim=True)).real

    along_x = response(x.shape[-1], sigma if sigma_x is None else sigma_x)[..., : x.shape[-1] // 2 + 1]
    return filtered(x, response(x.shape[-2], sigma).mT * along_x)


def unit(x: Tensor) -> Tensor:
    """Scaled so that each patch has a mean square of 1."""
    return x * (x.square().mean((1, 2, 3), keepdim=True) + 1e-20).rsqrt()


def clouds(n: int, side: int, draws: Draws, finest: float, coarsest: float) -> Tensor:
    """A smooth random field of unit size."""
    return unit(blur(draws.normal(n, 1, side, side), draws.log_uniform(n, finest, coarsest)))


def back_projected(seed: Tensor, draws: Draws) -> Tensor:
    """A CT scanner's ramp filter under a window, stronger along the rays that met most tissue."""
    n, (down, across) = len(seed), frequencies(seed)
    radius, angle = torch.hypot(down, across), torch.atan2(down, across)
    rays = torch.exp(draws.uniform(n, 0, 1.2) * torch.cos(2 * angle + draws.uniform(n, 0, 6.283)))
    window = torch.exp(-((radius / draws.uniform(n, 0.13, 0.5)) ** draws.uniform(n, 2, 4)))
    return filtered(seed, radius ** draws.uniform(n, 0.4, 0.8) * window * rays)


def recolour(x: Tensor, matrix: Tensor) -> Tensor:
    """Apply a 3×3 matrix, or one for each patch, to every pixel."""
    return (matrix @ x.flatten(2)).view(x.shape)


def to_luma_chroma(x: Tensor) -> Tensor:
    return recolour(x, torch.tensor(_LUMA_CHROMA).to(x.device, non_blocking=True))


def to_grey(x: Tensor) -> Tensor:
    return to_luma_chroma(x)[:, :1]


def to_rgb(x: Tensor) -> Tensor:
    return recolour(x, torch.tensor(_CHROMA_LUMA).to(x.device, non_blocking=True))


def as_saved(x: Tensor) -> Tensor:
    return (x.clamp(0, 1) * 255).round() / 255


def crop(x: Tensor, side: int, draws: Draws) -> Tensor:
    """The middle of each patch, moved by up to 4 pixels so that no grid keeps its phase."""
    n, channels, full, _ = x.shape
    lines = (
        (full - side) // 2 - 4 + (8 * draws.random(2, n, 1, 1)).long() + torch.arange(side, device=x.device)
    )
    index = (lines[0][..., None] * full + lines[1][..., None, :]).flatten(2)
    return x.flatten(2).gather(2, index.expand(-1, channels, -1)).view(n, channels, side, side)


def jpeg(x: Tensor, quality: Tensor, draws: Draws) -> Tensor:
    """What JPEG loses: coarser steps for finer cosines, and often half of the chroma's resolution."""
    n = len(x)
    index = torch.arange(8, device=x.device)
    cosines = torch.cos((2 * index + 1) * index[:, None] * math.pi / 16) / 2
    cosines[0] /= 2**0.5
    fineness = index + index[:, None]
    scale = (2 - quality / 50)[..., None, None]

    def quantise(planes: Tensor, table: Tensor) -> Tensor:
        blocks = planes.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)
        step = (table * scale).round().clamp_min(1) / 255
        kept = (torch.einsum("ui,...ij,vj->...uv", cosines, blocks, cosines) / step).round() * step
        return (
            torch.einsum("ui,...uv,vj->...ij", cosines, kept, cosines).transpose(3, 4).reshape(planes.shape)
        )

    # Smooth stand-ins for the standard's two tables; cameras each have their own anyway.
    luma_table, chroma_table = (11 + 1.1 * fineness**2).clamp_max(105), (17 + 3 * fineness**2).clamp_max(99)
    if x.shape[1] == 1:
        return as_saved(quantise(as_saved(x), luma_table))
    luma, chroma = to_luma_chroma(as_saved(x)).split([1, 2], 1)
    full = quantise(chroma, chroma_table)
    for share, factor in ((0.6, (1, 2)), (0.4, (2, 2))):
        reduced = quantise(F.avg_pool2d(chroma, factor), chroma_table)
        full = torch.where(draws.chance(n, share), F.interpolate(reduced, x.shape[2:], mode="bilinear"), full)
    return as_saved(to_rgb(torch.cat([quantise(luma, luma_table), full], 1)))
