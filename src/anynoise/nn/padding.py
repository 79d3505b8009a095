"""Reflect padding that works on images of any size."""

import torch
from torch import Tensor
from torch.nn import functional


def pad_reflect(image: Tensor, left: int, right: int, top: int, bottom: int) -> Tensor:
    """Mirror the last two axes, again and again where a side is shorter than its margin."""
    height, width = image.shape[-2:]
    if max(left, right) < width and max(top, bottom) < height:
        return functional.pad(image, (left, right, top, bottom), mode="reflect")
    rows = _mirrored_indices(height, top, bottom, image.device)
    columns = _mirrored_indices(width, left, right, image.device)
    return image[..., rows, :][..., columns]


def pad_to_multiple(image: Tensor, multiple: int) -> Tensor:
    """Mirror the bottom and right edges until both sides divide by `multiple`."""
    height, width = image.shape[-2:]
    return pad_reflect(image, 0, -width % multiple, 0, -height % multiple)


def _mirrored_indices(length: int, before: int, after: int, device: torch.device) -> Tensor:
    period = max(2 * length - 2, 1)
    phase = torch.arange(-before, length + after, device=device) % period
    return torch.minimum(phase, period - phase)
