"""FDnCNN, and SE-arch, its scale-equivariant twin without biases (Mohan et al., 2020)."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class FDnCNN(nn.Module):
    """`depth` 3×3 convolutions with ReLU between them; no BatchNorm and no residual."""

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 20, bias: bool = True) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([channels] + [width] * (depth - 1)):
            layers += [_convolution(inputs, outputs, bias), nn.ReLU(inplace=True)]
        self.model = nn.Sequential(*layers, _convolution(width if layers else channels, channels, bias=False))
        self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.reach, self.alignment, self.bytes_per_pixel = depth, 1, 16 * width

    def forward(self, image: Tensor) -> Tensor:
        return self.model(image)


class SEArch(FDnCNN):
    """FDnCNN with no biases, so that f(a·y) = a·f(y) for every a > 0."""

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 20) -> None:
        super().__init__(channels, width, depth, bias=False)


def _convolution(inputs: int, outputs: int, bias: bool) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
    # PyTorch's default shrinks the signal at every layer: twenty of them leave gradients of 1e-10.
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
