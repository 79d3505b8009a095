"""A model, as the engine uses it: on a window of any size, grey or colour."""

import math
from dataclasses import dataclass, replace

import numpy as np

from anynoise.engine import blended
from anynoise.engine.colour import GREY_CELL, keep_grey
from anynoise.engine.tiling import Region
from anynoise.models import Model
from anynoise.rounding import round_up


@dataclass(frozen=True)
class Network:
    model: Model
    threads: int
    # For a model that needs it: the noise's deviation in the pixels that it is given, or in each sample.
    sigma: float | np.ndarray = 0.0
    # The part of the window whose noise is used. The compiled layers spare themselves some of the rest.
    wanted: Region | None = None

    def scaled(self, factor: float | np.ndarray) -> "Network":
        """For pixels that have been multiplied by the factor."""
        return replace(self, sigma=self.sigma * factor) if self.model.info.needs_told else self

    @property
    def alignment(self) -> int:
        return math.lcm(self.model.info.alignment, GREY_CELL)

    @property
    def halo(self) -> int:
        info = self.model.info
        return round_up(info.halo, self.alignment) if info.tiling == "exact" else blended.margin(info)

    @property
    def fill_radius(self) -> int:
        return self.halo + 2 * self.alignment

    @property
    def is_local(self) -> bool:
        """A model that has units of its own spares a constant plane, which no window can recognise."""
        return self.model.info.tiling == "exact" and self.model.info.units == "any"

    def padded(self, pixels: np.ndarray) -> np.ndarray:
        padding = [(0, 0), *((0, -side % self.alignment) for side in pixels.shape[1:])]
        return np.pad(pixels, padding, "reflect") if any(after for _, after in padding) else pixels

    def find_noise(self, pixels: np.ndarray, told: np.ndarray | None = None) -> np.ndarray:
        """What to subtract from float32 (samples, Y, X), whose sides are aligned."""
        noise = self.ask(pixels, told)
        if len(pixels) == 3:
            keep_grey(pixels, noise)
        return noise

    def ask(self, pixels: np.ndarray, told: np.ndarray | None = None) -> np.ndarray:
        channels = self.model.info.channels
        if self.model.info.needs_told and told is None:
            told = np.full((1, max(len(pixels), channels), 1, 1), self.sigma, np.float32)
            if channels == 1:
                return np.concatenate([self.ask(one[None], told[:, [at]]) for at, one in enumerate(pixels)])
        if len(pixels) == channels or (len(pixels) == 1 and getattr(self.model, "takes_grey", False)):
            only = {"wanted": self.wanted} if getattr(self.model, "takes_wanted", False) else {}
            return self.model.find_noise(pixels[None], self.threads, told, **only)[0]
        if channels == 1:
            return np.concatenate([self.ask(sample[None], told) for sample in pixels])
        return self.ask(pixels.repeat(channels, 0), told).mean(0, keepdims=True)
