"""DnCNN (Zhang et al., 2017): a plain stack of convolutions that predicts the noise."""

import torch
from torch import Tensor, nn


class DnCNN(nn.Module):
    """The input minus `depth` 3×3 convolutions of it.

    The defaults are the WNE paper's. The published `dncnn_25` has ``depth=17, batch_norm=False``.
    """

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 20, batch_norm: bool = True) -> None:
        super().__init__()
        if depth < 2:
            raise ValueError(f"depth must be at least 2, not {depth}")
        layers: list[nn.Module] = [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
        for _ in range(depth - 2):
            layers.append(nn.Conv2d(width, width, 3, padding=1, bias=not batch_norm))
            if batch_norm:
                layers.append(nn.BatchNorm2d(width))
            layers.append(nn.ReLU(inplace=True))
        layers.append(nn.Conv2d(width, channels, 3, padding=1))
        self.model = nn.Sequential(*layers)
        # A grey input has no layout of its own, so the weights choose the faster one.
        self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.reach, self.alignment, self.bytes_per_pixel = depth, 1, 16 * width

    def forward(self, image: Tensor) -> Tensor:
        return image - self.model(image)
