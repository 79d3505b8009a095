"""Seeded random numbers on the training device, one for each patch of a batch."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Draws:
    """Scalars come shaped (n, 1, 1, 1), ready to broadcast over patches."""

    def __init__(self, seed: Sequence[int], device: torch.device) -> None:
        self.device = device
        self.host = np.random.default_rng(seed)
        self.generator = torch.Generator(device).manual_seed(int(self.host.integers(2**62)))

    def random(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def poisson(self, mean: Tensor) -> Tensor:
        return torch.poisson(mean.clamp_min(0), self.generator)

    def order(self, n: int) -> Tensor:
        return torch.randperm(n, generator=self.generator, device=self.device)

    def uniform(self, n: int, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        return low + (high - low) * self.random(n, channels, 1, 1)

    def log_uniform(self, n: int, low: float, high: float, channels: int = 1) -> Tensor:
        return self.uniform(n, math.log(low), math.log(high), channels).exp()

    def chance(self, n: int, probability: float) -> Tensor:
        return self.uniform(n) < probability

    def sometimes(self, probability: float, changed: Tensor, otherwise: Tensor | float) -> Tensor:
        return torch.where(self.chance(len(changed), probability), changed, otherwise)

    def split(self, n: int, shares: Sequence[float]) -> list[int]:
        """n patches dealt out in the given proportions. Few sizes occur, so a GPU can reuse its FFT plans."""
        ends = np.floor(n * np.cumsum(shares[:-1]) / sum(shares) + self.host.random()).astype(int)
        return np.diff([0, *ends, n]).tolist()
