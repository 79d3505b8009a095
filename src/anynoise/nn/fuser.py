"""The stack model's backbone: it blends neighbouring planes into one less noisy plane."""

from typing import Any

import torch
from torch import Tensor, nn

from anynoise.nn.layers import zeroed
from anynoise.nn.statistics import Local
from anynoise.nn.unet import UNet, to_depth, to_space


class Fuser(UNet):
    """Takes (batch, frames, Y, X) and predicts the noise of the middle frame.

    Each pixel becomes a weighted mean of itself, its neighbours in the stack and an estimate of
    the network's own. Where the scene changed, the neighbours get no weight.
    """

    def __init__(self, channels: int = 1, frames: int = 7, **options: Any) -> None:
        if channels != 1 or frames % 2 == 0:
            raise ValueError("it takes one channel and an odd number of frames")
        super().__init__(frames, **options)
        self.frames, width, side = frames, self.stem.out_channels, self.head_estimate.kernel_size[0]
        self.head_estimate = zeroed(nn.Conv2d(width, self.stride**2, side, padding=side // 2))

    def forward(self, z: Tensor, local: Local | None = None, told: Tensor | None = None) -> Tensor:
        x, middle = self.features(z, *self.figures(local, told)), self.frames // 2
        planes = to_depth(z, self.stride).unflatten(1, (self.frames, -1))
        estimate = self.head_estimate(x).to(z.dtype)[:, None]
        others = torch.cat([planes[:, :middle], estimate, planes[:, middle + 1 :]], 1)
        # Odds against the pixel's own value.
        odds = self.head_gate(x).to(z.dtype).clamp_max(15).exp().unflatten(1, (self.frames, -1))
        noise = (odds * (planes[:, middle : middle + 1] - others)).sum(1) / (1 + odds.sum(1))
        return to_space(noise, self.stride)
