"""Layers that the bundled models' parts share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def zeroed(convolution: nn.Conv2d) -> nn.Conv2d:
    """Starts at zero, so that its block starts as the identity."""
    for parameter in convolution.parameters():
        nn.init.zeros_(parameter)
    return convolution


def magnitude(x: Tensor) -> Tensor:
    """abs(x), in a form that ONNX Runtime fuses into the convolution before it."""
    return F.leaky_relu(x, -1.0)


def fixed_convolution(x: Tensor, kernels: Tensor, stride: int, padding: int = 0) -> Tensor:
    """Left without a bias, the exporter computes one, and ONNX Runtime then takes its slow path."""
    bias = torch.zeros(len(kernels), dtype=x.dtype, device=x.device)
    return F.conv2d(x, kernels.to(x.dtype), bias, stride, padding)
