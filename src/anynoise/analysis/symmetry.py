"""How far a denoiser is from normalization equivariance, and the filters that it applies."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from anynoise.errors import InputError

Denoiser = Callable[[Tensor], Tensor]


def norms(batch: Tensor) -> Tensor:
    """The Euclidean norm of each image, in float64."""
    return batch.flatten(1).double().norm(dim=1)


@torch.no_grad()
def equivariance_defect(
    denoiser: Denoiser, noisy: Tensor, *, draws: int = 8, tau: float = 1e-8, seed: int = 0
) -> Tensor:
    """For each image, the mean of ‖f(ay + b) − (af(y) + b)‖ / (‖af(y) + b‖ + τ).

    Each of the `draws` takes a from U(0.5, 1.5) and b from U(−0.25, 0.25), so `noisy` should lie about
    [0, 1]. An equivariant denoiser gives 0, to rounding.
    """
    if draws < 1:
        raise InputError(f"draws must be at least 1, not {draws}.")
    shape = (draws, 2, len(noisy)) + (1,) * (noisy.ndim - 1)
    uniform = torch.rand(shape, generator=torch.Generator().manual_seed(seed)).to(noisy)
    denoised = denoiser(noisy)
    defects = []
    for gain, offset in zip(uniform[:, 0] + 0.5, uniform[:, 1] / 2 - 0.25, strict=True):
        expected = gain * denoised + offset
        defects.append(norms(denoiser(gain * noisy + offset) - expected) / (norms(expected) + tau))
    return torch.stack(defects).mean(0)


@torch.enable_grad()
def jacobian_filters(denoiser: Denoiser, noisy: Tensor, pixels: Sequence[Sequence[int]]) -> Tensor:
    """Rows of the Jacobian: the weight of every input pixel in each of some output pixels.

    Parameters
    ----------
    noisy : Tensor
        A batch of one image.
    pixels : sequence of (channel, row, column)

    Returns
    -------
    Tensor
        (pixels, channels, height, width). For an equivariant denoiser each filter sums to 1, and its dot
        product with the image is the output pixel.
    """
    if len(noisy) != 1:
        raise InputError(f"Filters are taken of one image at a time, not of a batch of {len(noisy)}.")
    shape = tuple(noisy.shape[1:])
    for pixel in pixels:
        if len(pixel) != len(shape) or not all(0 <= at < side for at, side in zip(pixel, shape, strict=True)):
            raise InputError(f"{tuple(pixel)} is not a (channel, row, column) of an image of shape {shape}.")
    source = noisy.detach().requires_grad_()
    denoised = denoiser(source)[0]
    return torch.cat(
        [torch.autograd.grad(denoised[tuple(at)], source, retain_graph=True)[0] for at in pixels]
    )


def euler_ratio(denoiser: Denoiser, noisy: Tensor) -> Tensor:
    """For each image, ρ = ‖f(y) − Jy‖ / ‖f(y)‖: 0 when the Jacobian's filters account for all the output."""
    denoised, filtered = torch.autograd.functional.jvp(denoiser, noisy, noisy)
    return norms(denoised - filtered) / norms(denoised)
