"""FDnCNN, and SE-arch, its scale-equivariant twin without biases (Mohan et al., 2020)."""

from itertools import pairwise

from torch import Tensor, nn


class FDnCNN(nn.Module):
    """`depth` 3×3 convolutions with ReLU between them; no BatchNorm and no residual.

    With ``bias=False`` this is SE-arch: f(a·y) = a·f(y) for every a > 0.
    """

    def __init__(self, channels: int = 1, width: int = 64, depth: int = 20, bias: bool = True) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([channels] + [width] * (depth - 1)):
            layers += [_convolution(inputs, outputs, bias), nn.ReLU(inplace=True)]
        self.model = nn.Sequential(*layers, _convolution(width if layers else channels, channels, bias=False))
        self.halo = depth
        self.alignment = 1

    def forward(self, image: Tensor) -> Tensor:
        return self.model(image)


def _convolution(inputs: int, outputs: int, bias: bool) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
    # PyTorch's default shrinks the signal at every layer: twenty of them leave gradients of 1e-10.
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
