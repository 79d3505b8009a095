"""A layer that the bundled models' parts share."""

from torch import nn


def zeroed(convolution: nn.Conv2d) -> nn.Conv2d:
    """Starts at zero, so that its block starts as the identity."""
    for parameter in convolution.parameters():
        nn.init.zeros_(parameter)
    return convolution
