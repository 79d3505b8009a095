"""Any model as a module with the signature that plug-and-play solvers call."""

import os
from typing import Any

from torch import Tensor, nn

from anynoise.errors import InputError
from anynoise.models import load_model
from anynoise.models.rebuilding import load_network
from anynoise.nn.padding import pad_to_multiple


class Denoiser(nn.Module):
    """A bundled model or a model file as ``denoiser(image, sigma)``, for the samplers here or deepinv's.

    It takes (batch, channels, height, width) of any size, on the device that it is moved to, and passes
    gradients. Three channels are colour; any other number are denoised apart. The models find the noise
    level themselves, so `sigma` is ignored.

    Examples
    --------
    >>> import torch
    >>> Denoiser("default")(torch.rand(2, 1, 30, 41), 0.1).shape
    torch.Size([2, 1, 30, 41])
    """

    def __init__(self, model: str | os.PathLike[str] = "default") -> None:
        super().__init__()
        self.info = load_model(model).info
        if self.info.frames != 1:
            raise InputError(
                f"{model} takes {self.info.frames} frames at once; choose a model for single images."
            )
        self.network = load_network(model).requires_grad_(False)
        self.eval()

    def forward(self, image: Tensor, sigma: Tensor | float | None = None, **_: Any) -> Tensor:
        if image.ndim != 4:
            raise InputError(f"A denoiser takes (batch, channels, height, width), not {tuple(image.shape)}.")
        height, width = image.shape[2:]
        padded = pad_to_multiple(image, self.info.alignment)
        if image.shape[1] == self.info.channels:
            denoised = self.network(padded)
        else:
            planes = padded.flatten(0, 1)[:, None].expand(-1, self.info.channels, -1, -1)
            denoised = self.network(planes).mean(1).unflatten(0, image.shape[:2])
        return denoised[..., :height, :width]
