"""Denoising seen in normalized coordinates, where the noisy input has mean 0 and deviation 1."""

from dataclasses import dataclass

import torch
from torch import Tensor

from anynoise.analysis.symmetry import norms
from anynoise.errors import InputError


@dataclass(frozen=True)
class PsnrSplit:
    """Three terms in dB, one value an image, whose sum is the unclipped PSNR.

    Attributes
    ----------
    constant : Tensor
        10·log₁₀(d·peak²), for an image of d entries.
    quality : Tensor
        Q = −10·log₁₀(‖f(y) − x‖² / s²), the only term that the denoiser moves.
    scale : Tensor
        −20·log₁₀ s, where s is the noisy input's deviation.
    """

    constant: Tensor
    quality: Tensor
    scale: Tensor


@dataclass(frozen=True)
class ErrorCurve:
    """The mean and deviation of Q in each bin of difficulty that holds an image, at the bin's centre."""

    difficulty: Tensor
    mean: Tensor
    deviation: Tensor
    count: Tensor


def difficulty(noisy: Tensor, clean: Tensor) -> Tensor:
    """For each image, Δ = ‖y − x‖ / s: near 0 for faint noise, near √d for nothing but noise."""
    return _distance(noisy, clean) / _deviation(noisy)


def overlap(train: Tensor, test: Tensor) -> float:
    """The share of the `test` difficulties that lie within the central 95% of the `train` ones."""
    low, high = _central_range(train)
    return float(((test >= low) & (test <= high)).double().mean())


def psnr_split(estimate: Tensor, noisy: Tensor, clean: Tensor, *, peak: float = 1.0) -> PsnrSplit:
    """Split each image's PSNR into a constant, the normalized error and the input's scale."""
    deviation = _deviation(noisy)
    return PsnrSplit(
        constant=10 * torch.full_like(deviation, noisy[0].numel() * peak**2).log10(),
        quality=-20 * (_distance(estimate, clean) / deviation).log10(),
        scale=-20 * deviation.log10(),
    )


def error_against_difficulty(estimate: Tensor, noisy: Tensor, clean: Tensor, *, bins: int = 20) -> ErrorCurve:
    """Q against Δ for a batch of patches, over the central 95% of their Δ.

    The bins divide [0, √d] evenly, so that the curves of different noise levels share them.
    """
    if bins < 1:
        raise InputError(f"bins must be at least 1, not {bins}.")
    delta, quality = difficulty(noisy, clean), psnr_split(estimate, noisy, clean).quality
    low, high = _central_range(delta)
    central = (delta >= low) & (delta <= high)
    step = noisy[0].numel() ** 0.5 / bins
    filled, member, count = (delta[central] / step).floor().unique(return_inverse=True, return_counts=True)
    mean = torch.zeros_like(filled).index_add(0, member, quality[central]) / count
    variance = torch.zeros_like(filled).index_add(0, member, (quality[central] - mean[member]) ** 2) / count
    return ErrorCurve((filled + 0.5) * step, mean, variance.sqrt(), count)


def _distance(batch: Tensor, clean: Tensor) -> Tensor:
    if batch.shape != clean.shape:
        raise InputError(f"Cannot compare batches of shapes {tuple(batch.shape)} and {tuple(clean.shape)}.")
    return norms(batch.double() - clean.double())


def _deviation(noisy: Tensor) -> Tensor:
    deviation = noisy.flatten(1).double().std(1, correction=0)
    if not (deviation > 0).all():
        raise InputError("A noisy image is constant or not finite, so it has no normalized coordinates.")
    return deviation


def _central_range(values: Tensor) -> tuple[Tensor, Tensor]:
    return values.quantile(0.025), values.quantile(0.975)
