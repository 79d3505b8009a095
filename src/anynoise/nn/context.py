"""What the U-Net is told of the noise around each cell, and would otherwise spend itself on working out.

Every figure is a ratio to the cell's own spread, so the wrapper's equivariance holds.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from anynoise.nn.layers import fixed_convolution, magnitude, zeroed
from anynoise.nn.statistics import CELL, Local, among_neighbours

WIDTH = 64

_WINDOW = 7  # cells
# Ratios are blurred by this much, so that their logarithms take no notice of rounding.
_LEAST = 0.01


class Context(nn.Module):
    """Scales and shifts features that have one position for each cell, by what `survey` finds there."""

    # The wrapper's fields already look half a cell further.
    reach = _WINDOW // 2 * CELL - CELL // 2

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        figures = 6 * (channels + 1) + 2 * channels + 2
        self.kernels: Tensor
        self.register_buffer("kernels", detail_kernels(channels), persistent=False)
        self.read = nn.Sequential(
            nn.Conv2d(figures, WIDTH, 1), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 1), nn.ReLU()
        )
        self.gain, self.shift = (zeroed(nn.Conv2d(WIDTH, width, 1)) for _ in range(2))

    def forward(self, x: Tensor, figures: Tensor, told: Tensor | None) -> Tensor:
        first, *rest = self.read
        seen = first(figures) if told is None else first(figures) + told
        for layer in rest:
            seen = layer(seen)
        return scaled_and_shifted(x, self.gain(seen), self.shift(seen))


def scaled_and_shifted(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    return torch.sigmoid(gain) * x + shift


def survey(local: Local, kernels: Tensor) -> Tensor:
    """For each cell: its fine detail, the floor of that detail nearby, and how dark and how bright it is.

    Texture comes and goes while noise is everywhere, so the floor is near the noise. Brightness tells of
    clipping, and of noise that grows with the signal.
    """
    varies = local.spread > 0
    spread = torch.where(varies, local.spread, 1)
    detail = _detail(local.centred, kernels)
    padded = detail + 2 * _LEAST * spread
    # A mask or a blown highlight has next to no detail, and would drag the floor beside it to zero.
    # What little it has may be rounding error, which depends on the units, so that counts for nothing.
    weight = varies * detail / padded * (detail / spread / _LEAST - 1).clamp(0, 1)
    # A harmonic mean follows the quietest places, and no star or edge can raise it far.
    counted = _widely(weight)
    floor = counted / (_widely(weight / padded) * spread + _LEAST)
    sizes = torch.cat([detail, among_neighbours(detail), _widely(local.spread)], 1) / spread

    darkest = -F.max_pool2d(-local.mean.amin(1, keepdim=True), _WINDOW, 1, _WINDOW // 2)
    brightest = F.max_pool2d(local.mean.amax(1, keepdim=True), _WINDOW, 1, _WINDOW // 2)
    room = torch.cat([local.mean - darkest, brightest - local.mean], 1) / spread
    ratios = torch.cat([sizes + _LEAST, floor + _LEAST / 4, room + 0.5], 1)
    return varies * torch.cat([ratios.clamp_max(500).log(), 4 * counted[:, :1] - 4], 1)


def _widely(cells: Tensor) -> Tensor:
    return F.avg_pool2d(cells, _WINDOW, 1, _WINDOW // 2, count_include_pad=False)


def detail_kernels(channels: int) -> Tensor:
    """Chequerboards, which edges disturb least: of pixels in three phases, and of 2 × 2 blocks.

    Each is for every channel and for their mean.
    """
    odd, even = torch.tensor([[1.0, -1, 0, 0], [0, 1, -1, 0]]) / 2**0.5
    blocks = torch.tensor([0.5, 0.5, -0.5, -0.5])
    boards = torch.stack([odd.outer(odd), even.outer(even), odd.outer(even), blocks.outer(blocks)])
    colours = torch.cat([torch.eye(channels), torch.full((1, channels), 1 / channels)])
    return (boards[:, None, None] * colours[..., None, None]).flatten(0, 1)


def _detail(centred: Tensor, kernels: Tensor) -> Tensor:
    """The mean size of each octave."""
    sizes = magnitude(fixed_convolution(centred, kernels, 2, 1))
    boards = F.avg_pool2d(sizes, CELL // 2).unflatten(1, (4, -1))
    return torch.cat([boards[:, :3].mean(1), boards[:, 3]], 1)
