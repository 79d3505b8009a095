"""Batches of (noisy, target) patches, made on the training device and the same for the same seed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, product

import numpy as np
import torch
from torch import Tensor

from anynoise.errors import TrainingError
from anynoise.noise import add_noise
from anynoise.training.draws import Draws
from anynoise.training.objectives import move_on_orbit
from anynoise.training.pictures import Pictures
from anynoise.training.reading import PictureFiles
from anynoise.training.recipe import Noise, Recipe
from anynoise.training.synthesis.blind import SCALES, blind_pairs
from anynoise.training.synthesis.filters import as_saved, to_grey
from anynoise.training.synthesis.noises import Pair
from anynoise.training.synthesis.sequences import sequence_pairs
from anynoise.training.synthesis.telling import some_trust, tell, with_lookalikes

Batch = tuple[Tensor, ...]  # noisy, target, and what the network is told if it can be
LoadPictures = Callable[[Sequence[PictureFiles], torch.device, Sequence[float]], Pictures]

# The blind mix takes thousands of small operations, so many batches are made at once.
_PIXELS_AT_ONCE = {"cuda": 100_000_000}
_PIXELS_AT_ONCE_ELSEWHERE = 1_500_000


class Batches:
    """An endless stream that can start at any step."""

    def __init__(
        self,
        recipe: Recipe,
        paths: Sequence[PictureFiles],
        device: torch.device,
        seed: Sequence[int],
        load_pictures: LoadPictures = Pictures,
        with_sigma: bool = False,
    ) -> None:
        if recipe.network.channels not in (1, 3):
            raise TrainingError(f"network.channels is 1 or 3, not {recipe.network.channels}.")
        self.data, self.channels, self.device, self.seed = recipe.data, recipe.network.channels, device, seed
        self.blind = self.data.noise == "blind"
        self.frames = recipe.network.options.get("frames", 7) if recipe.run.followed_by else 1
        self.can_be_told = recipe.network.backbone == "unet" and bool(recipe.network.options.get("told"))
        self.with_sigma = with_sigma
        self.grey_share = self.data.share_of_grey if self.channels == 3 else 1
        self.objective = recipe.run.objective
        self.pictures = load_pictures(tuple(paths), device, SCALES if self.blind else (1,))

    def from_step(self, step: int) -> Iterator[Batch]:
        pixels = _PIXELS_AT_ONCE.get(self.device.type, _PIXELS_AT_ONCE_ELSEWHERE)
        pixels //= 1 if self.blind else 40  # A named noise needs only enough to make a GPU's stalls rare.
        together = min(64, max(1, pixels // (self.data.batch * self.frames * self.data.patch**2)))
        first, skipped = divmod(step, together * self.data.reuse)
        for index in count(first):
            pairs = self.pairs(together * self.data.batch, index)
            for use in range(skipped // together, self.data.reuse):
                draws = Draws([*self.seed, index, use + 1], self.device)
                parts = self.told(
                    *(_turned(pairs, use, draws) if use else pairs), self.data.told_share, draws
                )
                batches = zip(*(part.split(self.data.batch) for part in parts), strict=True)
                yield from list(batches)[skipped % together :]
                skipped = 0

    def told(self, noisy: Tensor, target: Tensor, share: float, draws: Draws) -> Batch:
        """The pairs; and for a network that can be told the noise, what a `share` of them are told."""
        if self.with_sigma:  # Each patch's own, so that it means the same for every kind of noise.
            sigma = (noisy - target).square().mean((1, 2, 3), keepdim=True).sqrt()
            return noisy, target, sigma / (2**0.5 if self.objective == "noise2noise" else 1)
        if not self.can_be_told:
            return noisy, target
        with torch.autocast(self.device.type, enabled=False):
            trust = draws.chance(len(noisy), share) * some_trust(len(noisy), draws)
            told = tell(noisy, target, trust, draws)
            if self.objective == "noise2noise":  # Two noisy copies differ by √2 times the noise.
                told[:, :2] /= 2**0.5
            return *(with_lookalikes(noisy, target, trust, draws) if self.blind else (noisy, target)), told

    def pairs(self, n: int, index: int) -> Pair:
        draws = Draws([*self.seed, index], self.device)
        # Lightning may ask for a batch under autocast.
        with torch.autocast(self.device.type, enabled=False):
            if self.frames > 1:
                pair = sequence_pairs(self.pictures, n, self.data.patch, self.frames, draws)
            elif self.blind:
                pair = blind_pairs(
                    self.pictures,
                    n,
                    self.data.patch,
                    self.channels,
                    self.grey_share,
                    draws,
                    self.data.chart_share,
                    self.data.spot_share,
                )
            elif self.data.noise == "pairs":
                noisy, clean = self.pictures.patches(n, self.data.patch, draws).chunk(2, 1)
                pair = (noisy, clean) if self.channels == 3 else (to_grey(noisy), to_grey(clean))
            else:
                pair = self._with_named_noise(self.pictures.patches(n, self.data.patch, draws), draws)
            return move_on_orbit(*pair, draws) if self.objective == "soft-ne" else pair

    def _with_named_noise(self, patches: Tensor, draws: Draws) -> Pair:
        """Each patch draws one of the noises. Grey ones have the same noise in every channel."""
        groups = list(product([Noise(self.data.noise, self.data.level), *self.data.also], (False, True)))
        counts = draws.split(
            len(patches), [self.grey_share if grey else 1 - self.grey_share for _, grey in groups]
        )
        pairs = []
        for (noise, grey), clean in zip(groups, patches.split(counts), strict=True):
            if len(clean):
                clean = to_grey(clean) if grey else clean
                low, high = noise.level if isinstance(noise.level, list) else [noise.level] * 2
                corrupt = partial(
                    self._corrupt, clean, noise.noise, draws.host.uniform(low, high, len(clean)), draws
                )
                pair = corrupt(), corrupt() if self.objective == "noise2noise" else clean
                pairs.append(torch.cat([part.expand(-1, self.channels, -1, -1) for part in pair], 1))
        noisy, target = torch.cat(pairs)[draws.order(len(patches))].chunk(2, 1)
        return noisy, target

    def _corrupt(self, clean: Tensor, kind: str, levels: np.ndarray, draws: Draws) -> Tensor:
        if kind == "gaussian":  # The usual case is spared the trip to the host.
            sigma = torch.from_numpy(levels / 255).float().to(self.device).view(-1, 1, 1, 1)
            noisy = clean + sigma * draws.normal(*clean.shape)
            return as_saved(noisy) if self.data.saved else noisy
        patches = [
            add_noise(patch, kind, level, seed=draws.host, saved=self.data.saved)
            for patch, level in zip(clean.permute(0, 2, 3, 1).cpu().numpy(), levels, strict=True)
        ]
        return torch.from_numpy(np.stack(patches)).to(self.device).permute(0, 3, 1, 2)


def _turned(pairs: Pair, use: int, draws: Draws) -> Pair:
    """In a new order, and in another of the eight orientations."""
    order, flips = draws.order(len(pairs[0])), [axis for axis in (2, 3) if use >> (axis - 1) & 1]
    noisy, target = ((part.mT if use & 1 else part).flip(flips)[order].contiguous() for part in pairs)
    return noisy, target
