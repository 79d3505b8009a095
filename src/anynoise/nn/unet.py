"""The backbone of the bundled models: a small U-Net that is cheap on a CPU."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from anynoise.errors import InputError
from anynoise.nn.context import Context
from anynoise.nn.layers import fixed_convolution, zeroed
from anynoise.nn.statistics import CELL, Local
from anynoise.rounding import round_up

# This weight must travel much further than the others, in the same steps.
_OUTLIER_GAIN = 30


class Block(nn.Module):
    """Two convolutions around a ReLU, which ONNX Runtime fuses and runs near a CPU's peak."""

    def __init__(self, width: int, mix: int) -> None:
        super().__init__()
        self.value = nn.Conv2d(width, width, 3, padding=1)
        self.mix = zeroed(nn.Conv2d(width, width, mix, padding=mix // 2))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(F.relu(self.value(x)))


class UNet(nn.Module):
    """Predicts the noise of a normalised image, for the wrapper's residual form.

    It estimates the clean image, and a gate that says for each pixel how far to trust that
    estimate over the input. A shut gate leaves clean pictures and bright stars exactly as they are.
    With `outliers`, the gate also sees how far each sample lies from its estimate, which singles out
    an impulse more sharply than the features can. With `context`, the coarsest level is told of the noise
    around it, which takes a wrapper with local pooling. `mix` and `head` are the sides of each block's
    second kernel, and of the estimate's.
    """

    bytes_per_pixel = 256
    stride = 2

    def __init__(
        self,
        channels: int = 3,
        widths: Sequence[int] = (32, 64, 96),
        depths: Sequence[int] = (1, 1, 2, 2, 1),
        up: str = "transposed",
        outliers: bool = False,
        context: bool = False,
        mix: int = 3,
        head: int = 3,
    ) -> None:
        super().__init__()
        if up not in ("transposed", "nearest") or len(depths) != 2 * len(widths) - 1:
            raise ValueError(
                "up is 'transposed' or 'nearest', and depths has an entry for each level down and up"
            )
        stride = self.stride
        self.depths, self.alignment = depths, stride * 2 ** (len(widths) - 1)
        if not {mix, head} <= {1, 3} or (context and self.alignment != CELL):
            raise ValueError("mix and head are 1 or 3, and context needs three widths")
        self.mix, self.reads_local_statistics = mix, context
        self.stem = nn.Conv2d(channels, widths[0], 2 * stride, stride, stride // 2)
        self.stages = nn.ModuleList(
            nn.Sequential(*(Block(width, mix) for _ in range(depth)))
            for width, depth in zip([*widths, *widths[-2::-1]], depths, strict=True)
        )
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.context = Context(channels, widths[-1]) if context else None
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 2, 2)
            if up == "transposed"
            else nn.Sequential(nn.Conv2d(coarse, fine, 1), nn.Upsample(scale_factor=2))
            for coarse, fine in pairwise(widths[::-1])
        )
        self.head_estimate = zeroed(nn.Conv2d(widths[0], channels * stride**2, head, padding=head // 2))
        self.head_gate = zeroed(nn.Conv2d(widths[0], channels * stride**2, 1))
        self.head_outliers = nn.Parameter(torch.zeros(channels * stride**2, 1, 1)) if outliers else None

    @property
    def reach(self) -> int:
        """How many pixels outside an aligned tile can change it."""
        step, around_cells = self.stride, 0
        reach = step * (self.head_estimate.kernel_size[0] // 2)
        for index, depth in reversed(list(enumerate(self.depths))):
            reach += (1 + self.mix // 2) * step * depth
            if self.context and index == len(self.down):
                around_cells = reach + self.context.reach
            step = step * 2 if index > len(self.down) else step // 2
            if index > len(self.down):
                reach = round_up(reach, step)
        return max(reach + self.stride // 2, around_cells)

    def features(self, z: Tensor, local: Local | None) -> Tensor:
        stages, skips = iter(self.stages), []
        x = self.stem(z)
        for down in self.down:
            skips.append(next(stages)(x))
            x = down(skips[-1])
        if self.context:
            if local is None:
                raise InputError("A U-Net with context runs inside a wrapper with local pooling.")
            x = self.context(x, local)
        x = next(stages)(x)
        for up in self.up:
            x = next(stages)(up(x) + skips.pop())
        return x

    def forward(self, z: Tensor, local: Local | None = None) -> Tensor:
        x = self.features(z, local)
        # Half precision would round the gate, and the input that it lets through.
        estimate, gate = self.head_estimate(x).to(z.dtype), self.head_gate(x).to(z.dtype)
        departure = to_depth(z, self.stride) - estimate
        if self.head_outliers is not None:
            gate = gate + _OUTLIER_GAIN * self.head_outliers * departure.abs()
        return to_space(torch.sigmoid(gate) * departure, self.stride)


def _shuffling_kernel(channels: int, stride: int) -> Tensor:
    """ONNX Runtime moves pixels between space and depth several times faster with a convolution."""
    return torch.eye(channels * stride**2).view(-1, channels, stride, stride)


def to_depth(x: Tensor, stride: int) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        return fixed_convolution(x, _shuffling_kernel(x.shape[1], stride), stride)
    return F.pixel_unshuffle(x, stride)


def to_space(x: Tensor, stride: int) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        return F.conv_transpose2d(x, _shuffling_kernel(x.shape[1] // stride**2, stride), stride=stride)
    return F.pixel_shuffle(x, stride)
