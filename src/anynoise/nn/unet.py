"""The backbone of the bundled models: a small U-Net that is cheap on a CPU."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from anynoise.errors import InputError
from anynoise.nn.context import WIDTH as CONTEXT_WIDTH
from anynoise.nn.context import Context, survey
from anynoise.nn.layers import fixed_convolution, zeroed
from anynoise.nn.statistics import CELL, Local
from anynoise.nn.told import Told, told_figures
from anynoise.rounding import round_up

# This weight must travel much further than the others, in the same steps.
OUTLIER_GAIN = 30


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
    around it, which takes a wrapper with local pooling. With `told` as well, every level can be given the
    noise's level and grain. `mix` and `head` are the sides of each block's second kernel, and of the
    estimate's.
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
        told: bool = False,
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
        if told and not context:
            raise ValueError("told needs context")
        self.mix, self.reads_local_statistics = mix, context
        self.stem = nn.Conv2d(channels, widths[0], 2 * stride, stride, stride // 2)
        down_and_up = [*widths, *widths[-2::-1]]
        self.stages = nn.ModuleList(
            nn.Sequential(*(Block(width, mix) for _ in range(depth)))
            for width, depth in zip(down_and_up, depths, strict=True)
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
        self.told = Told(down_and_up, (4, 2, 1, 2, 4), CONTEXT_WIDTH) if told else None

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

    def figures(self, local: Local | None, told: Tensor | None = None) -> tuple[Tensor | None, Tensor | None]:
        """For each cell, what the survey finds there and what the network is told."""
        if not self.context:
            return None, None
        if local is None:
            raise InputError("A U-Net with context runs inside a wrapper with local pooling.")
        dtype = self.stem.weight.dtype
        with torch.autocast(local.spread.device.type, enabled=False):
            surveyed = survey(local, self.context.kernels).to(dtype)
            return surveyed, told_figures(local, told).to(dtype) if self.told and told is not None else None

    def features(self, z: Tensor, surveyed: Tensor | None, told: Tensor | None) -> Tensor:
        listening = None if told is None else self.told
        cells = listening.read(told) if listening else None

        def stage(index: int, x: Tensor) -> Tensor:
            return self.stages[index](listening.stages[index](x, cells) if listening else x)

        x, skips = self.stem(z), []
        for index, down in enumerate(self.down):
            skips.append(stage(index, x))
            x = down(skips[-1])
        if self.context:
            x = self.context(x, surveyed, listening.context(cells) if listening else None)
        x = stage(len(self.down), x)
        for index, up in enumerate(self.up, len(self.down) + 1):
            x = stage(index, up(x) + skips.pop())
        return x

    def layers(self, z: Tensor, surveyed: Tensor | None, told: Tensor | None) -> Tensor:
        """All that has weights. Export traces this into a list of operations for the compiled layers."""
        x = self.features(z, surveyed, told)
        return gated_noise(z, self.head_estimate(x), self.head_gate(x), self.head_outliers)

    def forward(self, z: Tensor, local: Local | None = None, told: Tensor | None = None) -> Tensor:
        return self.layers(z, *self.figures(local, told))


def gated_noise(z: Tensor, estimate: Tensor, gate: Tensor, outliers: Tensor | None) -> Tensor:
    # Half precision would round the gate, and the input that it lets through.
    departure, gate = to_depth(z, UNet.stride) - estimate.to(z.dtype), gate.to(z.dtype)
    if outliers is not None:
        gate = gate + OUTLIER_GAIN * outliers * departure.abs()
    return to_space(torch.sigmoid(gate) * departure, UNet.stride)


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
