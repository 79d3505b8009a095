"""Any model as a module with the signature that plug-and-play solvers call."""

import os
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from anynoise.errors import InputError
from anynoise.models import load_model
from anynoise.models.loading import load_network
from anynoise.nn.padding import pad_to_multiple
from anynoise.nn.statistics import CELL


class Denoiser(nn.Module):
    """A bundled model or a model file as ``denoiser(image, sigma)``, for the samplers here or deepinv's.

    It takes (batch, channels, height, width) of any size, on the device that it is moved to, and passes
    gradients. Three channels are colour; any other number are denoised apart. `sigma` is the deviation of
    white noise: a number, one for each image, or a map. Without it the model judges the noise itself, as a
    model that cannot be told always does.

    Examples
    --------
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
        sigmas = None if sigma is None or not self.info.told else self._for_each_pixel(sigma, image)
        together = image.shape[1] == self.info.channels
        planes = padded if together else padded.flatten(0, 1)[:, None].expand(-1, self.info.channels, -1, -1)
        if sigmas is None:
            denoised = self.network(planes)
        else:
            denoised = self.network(
                planes, told=_as_told(sigmas if together else sigmas.flatten(0, 1)[:, None])
            )
        if not together:
            denoised = denoised.mean(1).unflatten(0, image.shape[:2])
        if sigmas is not None:
            denoised = torch.where(sigmas > 0, denoised, padded)
        return denoised[..., :height, :width]

    def _for_each_pixel(self, sigma: Tensor | float, image: Tensor) -> Tensor:
        levels = torch.as_tensor(sigma, dtype=image.dtype, device=image.device)
        try:
            sigmas = levels.reshape(*levels.shape, *[1] * (4 - levels.ndim)).expand_as(image)
        except RuntimeError as error:
            raise InputError(
                f"sigma is a number, one for each image, or a map; {tuple(levels.shape)} "
                f"does not fit {tuple(image.shape)}."
            ) from error
        return pad_to_multiple(sigmas, self.info.alignment)


def _as_told(sigmas: Tensor) -> Tensor:
    """White noise, whose 4 × 4 means have a quarter of its deviation."""
    level = F.avg_pool2d(sigmas.mean(1, keepdim=True), CELL)
    return torch.cat([level, level / 4], 1)
