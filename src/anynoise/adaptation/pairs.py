"""Ways to make training pairs from noisy data. Each keeps a quarter of every window for the check."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from anynoise.adaptation.material import SMALLEST_SIDE, Material
from anynoise.adaptation.repeats import differ_by_noise, scene_is_still
from anynoise.errors import InputError
from anynoise.noise import cells
from anynoise.noise.resynthesis import CELL, MeasuredNoise, measure_noise

PATCH = 64
# With less, the noise measured may be a texture that fills the image, and the check could not tell.
_LEAST_PATTERN = 0.25
_REDUCTIONS = (0.5, 0.7)


@dataclass(frozen=True)
class HeldOut:
    """A held-out strip. `noise` is its difference from the next frame, or is `resynthesised` like its own."""

    noisy: np.ndarray
    noise: np.ndarray
    resynthesised: bool


class PairMaker(Protocol):
    method: str

    def pair(self, rng: np.random.Generator) -> np.ndarray:
        """A noisy patch and its target, as (2, samples, PATCH, PATCH)."""
        ...

    def held_out(self, rng: np.random.Generator) -> list[HeldOut]: ...


def apply(network: nn.Module, batch: Tensor) -> Tensor:
    """As the engine does, a grey image goes through as three equal samples."""
    output = network(batch.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))
    return output if batch.shape[1] == 3 else output.mean(1, keepdim=True)


@torch.no_grad()
def denoised(network: nn.Module, window: np.ndarray) -> np.ndarray:
    height, width = window.shape[1:]
    padded = np.pad(window, [(0, 0), (0, -height % 32), (0, -width % 32)], "reflect")
    return apply(network, torch.from_numpy(padded)[None])[0, :, :height, :width].numpy()


def choose_pair_makers(materials: Sequence[Material], network: nn.Module) -> list[PairMaker]:
    """One for each channel that is not constant; none if too few of them have anything to teach."""
    makers = [maker for material in materials if (maker := _choose(material, network))]
    if not makers:
        raise InputError(
            f"Adapting needs an image of at least {SMALLEST_SIDE} × {SMALLEST_SIDE} pixels "
            "that is not constant, nor mostly missing."
        )
    # One picture of a fence, among many, is no pattern of the camera's.
    return makers if 4 * sum(bool(maker.method) for maker in makers) >= len(makers) else []


def _choose(material: Material, network: nn.Module) -> PairMaker | None:
    """None for a channel that is constant."""
    frames = [window[0] for window in material]
    noise = measure_noise(frames)
    if noise is None:
        return None

    @cache
    def result(number: int) -> np.ndarray:
        return denoised(network, frames[number])

    def variance(number: int) -> float:
        # Either measure may miss some of the noise.
        return max(noise.variance_in(frames[number]).mean(), np.var(frames[number] - result(number)))

    pairs = [pair for n, pair in enumerate(material) if len(pair) == 2 and differ_by_noise(pair, variance(n))]
    if 2 * len(pairs) > len(material) and scene_is_still(pairs):
        return Repeats(pairs)
    if noise.pattern_share > _LEAST_PATTERN:
        return Resynthesis(frames, noise, network)
    return Unchanged([np.stack([frame, result(number)]) for number, frame in enumerate(frames)])


class Repeats:
    """Noise2Noise: one frame's target is the other."""

    method = "noise2noise"

    def __init__(self, pairs: list[np.ndarray]) -> None:
        self.trained_on, self.held = zip(*map(_split, pairs), strict=True)

    def pair(self, rng: np.random.Generator) -> np.ndarray:
        pair = _patch(self.trained_on[rng.integers(len(self.trained_on))], rng)
        return pair[::-1] if rng.random() < 0.5 else pair

    def held_out(self, rng: np.random.Generator) -> list[HeldOut]:
        return [HeldOut(first, first - second, resynthesised=False) for first, second in self.held]


class Unchanged(Repeats):
    """For a channel with nothing to teach: the target is the starting model's result, so any change costs."""

    method = ""

    def pair(self, rng: np.random.Generator) -> np.ndarray:
        return _patch(self.trained_on[rng.integers(len(self.trained_on))], rng)


class Resynthesis:
    """The user's own pictures, denoised, under new noise like the one measured.

    They are reduced and turned, so that they are sharp, and what noise they keep is unlike the new.
    """

    method = "resynthesis"

    def __init__(self, frames: list[np.ndarray], noise: MeasuredNoise, network: nn.Module) -> None:
        self.trained_on, self.held = zip(*map(_split, frames), strict=True)
        self.noise = noise
        pictures = [
            torch.from_numpy(denoised(network, frame))[None].rot90(1, (2, 3)) for frame in self.trained_on
        ]
        self.targets = [
            F.interpolate(picture, scale_factor=scale, mode="bicubic", antialias=True)[0].numpy()
            for picture in pictures
            for scale in _REDUCTIONS
        ]

    def pair(self, rng: np.random.Generator) -> np.ndarray:
        clean = _patch(self.targets[rng.integers(len(self.targets))], rng)
        # The level is known only roughly, so the network must go on judging it for itself.
        variance = self.noise.variance_in(clean) * rng.lognormal(0, 0.7)
        return np.stack([clean + self.noise.draw(variance, rng), clean])

    def held_out(self, rng: np.random.Generator) -> list[HeldOut]:
        strips = []
        for strip in self.held:
            rows, columns = (length // CELL for length in strip.shape[1:])
            strip = strip[:, : rows * CELL, : columns * CELL]
            found = cells.cut(strip, CELL)
            expected = np.interp(found.mean((1, 2, 3)), self.noise.brightness, self.noise.variance)
            # A blown highlight has less noise than its brightness foretells.
            variance = np.minimum(expected, 2 * cells.power(cells.detrended(found))).reshape(rows, columns)
            noise = self.noise.draw(np.kron(variance, np.ones((CELL, CELL))), rng)
            strips.append(HeldOut(strip, noise, resynthesised=True))
        return strips


def _split(window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part to learn from, and the last rows."""
    held = max(CELL, window.shape[-2] // 4)
    return window[..., :-held, :], window[..., -held:, :]


def _patch(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Perhaps upside down, which unlike a mirror keeps the noise's slant. A small window is repeated."""
    rows, columns = (
        (rng.integers(max(1, side - PATCH + 1)) + np.arange(PATCH)) % side for side in window.shape[-2:]
    )
    patch = window[..., rows[:, None], columns]
    return patch[..., ::-1, ::-1] if rng.random() < 0.5 else patch
