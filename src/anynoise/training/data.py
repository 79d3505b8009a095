"""Batches of (noisy, target) patches, made on the training device and the same for the same seed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, product

import numpy as np
import torch
from torch import Tensor

from anynoise.errors import TrainingError
from anynoise.noise import add_noise
from anynoise.training.dice import Dice
from anynoise.training.objectives import move_on_orbit
from anynoise.training.pictures import Pictures, Source
from anynoise.training.recipe import Noise, Recipe
from anynoise.training.synthesis.blind import SCALES, blind_pairs
from anynoise.training.synthesis.filters import as_saved, to_luma_chroma
from anynoise.training.synthesis.sequences import sequence_pairs

Batch = tuple[Tensor, Tensor]
LoadPictures = Callable[[Sequence[Source], torch.device, Sequence[float]], Pictures]

# The blind mix takes thousands of small operations, so many batches are made at once.
_PIXELS_AT_ONCE = {"cuda": 150_000_000}
_PIXELS_AT_ONCE_ELSEWHERE = 1_500_000


class Batches:
    """An endless stream that can start at any step."""

    def __init__(
        self,
        recipe: Recipe,
        paths: Sequence[Source],
        device: torch.device,
        seed: Sequence[int],
        load_pictures: LoadPictures = Pictures,
    ) -> None:
        if recipe.network.channels not in (1, 3):
            raise TrainingError(f"network.channels is 1 or 3, not {recipe.network.channels}.")
        self.data, self.channels, self.device, self.seed = recipe.data, recipe.network.channels, device, seed
        self.blind = self.data.noise == "blind"
        self.frames = recipe.network.options.get("frames", 7) if recipe.run.followed_by else 1
        self.objective = recipe.run.objective
        self.pictures = load_pictures(tuple(paths), device, SCALES if self.blind else (1,))

    def from_step(self, step: int) -> Iterator[Batch]:
        pixels = _PIXELS_AT_ONCE.get(self.device.type, _PIXELS_AT_ONCE_ELSEWHERE)
        pixels //= 1 if self.blind else 40  # A named noise needs only enough to make a GPU's stalls rare.
        together = min(64, max(1, pixels // (self.data.batch * self.frames * self.data.patch**2)))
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
            if self.frames > 1:
                pair = sequence_pairs(self.pictures, n, self.data.patch, self.frames, dice)
            elif self.blind:
                pair = blind_pairs(self.pictures, n, self.data.patch, self.channels, dice)
            elif self.data.noise == "pairs":
                noisy, clean = self.pictures.patches(n, self.data.patch, dice).chunk(2, 1)
                pair = (noisy, clean) if self.channels == 3 else (_grey(noisy), _grey(clean))
            else:
                pair = self._with_named_noise(self.pictures.patches(n, self.data.patch, dice), dice)
            return move_on_orbit(*pair, dice) if self.objective == "soft-ne" else pair

    def _with_named_noise(self, patches: Tensor, dice: Dice) -> Batch:
        """Each patch draws one of the noises. Grey ones have the same noise in every channel."""
        grey_share = self.data.grey_share if self.channels == 3 else 1
        groups = list(product([Noise(self.data.noise, self.data.level), *self.data.also], (False, True)))
        counts = dice.split(len(patches), [grey_share if grey else 1 - grey_share for _, grey in groups])
        pairs = []
        for (noise, grey), clean in zip(groups, patches.split(counts), strict=True):
            if len(clean):
                clean = _grey(clean) if grey else clean
                low, high = noise.level if isinstance(noise.level, list) else [noise.level] * 2
                corrupt = partial(
                    self._corrupt, clean, noise.noise, dice.host.uniform(low, high, len(clean)), dice
                )
                pair = corrupt(), corrupt() if self.objective == "noise2noise" else clean
                pairs.append(torch.cat([part.expand(-1, self.channels, -1, -1) for part in pair], 1))
        noisy, target = torch.cat(pairs)[dice.order(len(patches))].chunk(2, 1)
        return noisy, target

    def _corrupt(self, clean: Tensor, kind: str, levels: np.ndarray, dice: Dice) -> Tensor:
        if kind == "gaussian":  # The usual case is spared the trip to the host.
            sigma = torch.from_numpy(levels / 255).float().to(self.device).view(-1, 1, 1, 1)
            noisy = clean + sigma * dice.normal(*clean.shape)
            return as_saved(noisy) if self.data.saved else noisy
        patches = [
            add_noise(patch, kind, level, seed=dice.host, saved=self.data.saved)
            for patch, level in zip(clean.permute(0, 2, 3, 1).cpu().numpy(), levels, strict=True)
        ]
        return torch.from_numpy(np.stack(patches)).to(self.device).permute(0, 3, 1, 2)


def _grey(patches: Tensor) -> Tensor:
    return to_luma_chroma(patches)[:, :1]
