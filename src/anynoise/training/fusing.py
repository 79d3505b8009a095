"""A fuser learns through the denoiser that follows it, since its job is to make that one's result good."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from anynoise.models import load_model
from anynoise.models.loading import load_network


def middle(frames: Tensor) -> Tensor:
    return frames[:, frames.shape[1] // 2, None]


class FuseThenDenoise(nn.Module):
    def __init__(self, fuser: nn.Module, denoiser: Path) -> None:
        super().__init__()
        self.fuser: Any = fuser
        self.denoiser = load_network(denoiser).requires_grad_(False)
        self.channels = load_model(denoiser).info.channels

    def forward(self, frames: Tensor) -> Tensor:
        fused = middle(frames) - self.fuser.removed(frames)
        return self.denoiser(fused.expand(-1, self.channels, -1, -1)).mean(1, keepdim=True)
