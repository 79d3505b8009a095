"""Batches of (noisy, target) patches, made on the training device and the same for the same seed."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from anynoise.errors import TrainingError
from anynoise.noise import add_noise
from anynoise.training.dice import Dice
from anynoise.training.pictures import Pictures
from anynoise.training.recipe import Recipe
from anynoise.training.synthesis.blind import SCALES, blind_pairs
from anynoise.training.synthesis.filters import to_luma_chroma

Batch = tuple[Tensor, Tensor]

# The blind mix takes thousands of small operations, so many batches are made at once.
_PIXELS_AT_ONCE = {"cuda": 60_000_000}
_PIXELS_AT_ONCE_ELSEWHERE = 1_500_000


class Batches:
    """An endless stream that can start at any step."""

    def __init__(
        self, recipe: Recipe, paths: Sequence[Path], device: torch.device, seed: Sequence[int]
    ) -> None:
        if recipe.network.channels not in (1, 3):
            raise TrainingError(f"network.channels is 1 or 3, not {recipe.network.channels}.")
        self.data, self.channels, self.device, self.seed = recipe.data, recipe.network.channels, device, seed
        self.blind = self.data.noise == "blind"
        self.pictures = Pictures(paths, device, SCALES if self.blind else (1,))

    def from_step(self, step: int) -> Iterator[Batch]:
        pixels = _PIXELS_AT_ONCE.get(self.device.type, _PIXELS_AT_ONCE_ELSEWHERE) if self.blind else 0
        together = min(64, max(1, pixels // (self.data.batch * self.data.patch**2)))
        first, skipped = divmod(step, together)
        for index in count(first):
            noisy, target = self.pairs(together * self.data.batch, index)
            batches = zip(noisy.split(self.data.batch), target.split(self.data.batch), strict=True)
            yield from list(batches)[skipped:]
            skipped = 0

    def pairs(self, n: int, index: int) -> Batch:
        dice = Dice([*self.seed, index], self.device)
        # Lightning may ask for a batch under autocast.
        with torch.autocast(self.device.type, enabled=False):
            if self.blind:
                return blind_pairs(self.pictures, n, self.data.patch, self.channels, dice)
            clean = self.pictures.patches(n, self.data.patch, dice)
            clean = clean if self.channels == 3 else to_luma_chroma(clean)[:, :1]
            return self._corrupt(clean, dice), clean

    def _corrupt(self, clean: Tensor, dice: Dice) -> Tensor:
        low, high = self.data.level if isinstance(self.data.level, list) else [self.data.level] * 2
        noisy = [
            add_noise(
                patch, self.data.noise, dice.host.uniform(low, high), seed=dice.host, saved=self.data.saved
            )
            for patch in clean.permute(0, 2, 3, 1).cpu().numpy()
        ]
        return torch.from_numpy(np.stack(noisy)).to(self.device).permute(0, 3, 1, 2)
