"""The steps around the network. Each works on any window, and gives what is to be taken from it.

A window is float32 (samples, Y, X) in whole cells, in the units of its profile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from anynoise.noise import filters, outliers, phase, streaks
from anynoise.noise.filters import CELL
from anynoise.noise.streaks import Streaks

Find = Callable[[np.ndarray], np.ndarray]


class Stage(Protocol):
    reach: ClassVar[int]  # pixels, beyond those that the stages inside it need

    @property
    def words(self) -> str:
        """What it does, for `inspect` and the report."""

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray: ...


@dataclass(frozen=True)
class TurnPhaseBack:
    reach: ClassVar[int] = phase.REACH
    words = "turn the phase back, and denoise both parts"

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        turn = phase.smooth_phase(pixels)
        plain = pixels * turn.conj()
        return turn * (inner(plain.real.copy()) + 1j * inner(plain.imag.copy()))


@dataclass(frozen=True)
class RemoveOutliers:
    step: float
    reach: ClassVar[int] = outliers.REACH
    words = "remove hot pixels and cosmic rays"

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        return _first(outliers.any_outliers(pixels, self.step), pixels, inner)


@dataclass(frozen=True)
class RemoveStuckPixels:
    ends: tuple[float, float]
    weights: tuple[float, float]
    reach: ClassVar[int] = CELL
    words = "remove single pixels that are stuck at the lowest or the highest value"

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        return _first(outliers.stuck_pixels(pixels, self.ends, self.weights), pixels, inner)


@dataclass(frozen=True)
class RemoveStreaks:
    """With `put_back`, the network is only spared the sight of them."""

    found: dict[str, Streaks]
    put_back: bool
    reach: ClassVar[int] = streaks.REACH

    @property
    def words(self) -> str:
        return f"{'keep' if self.put_back else 'remove'} the stripes along {' and '.join(self.found)}"

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        lines = np.zeros_like(pixels)
        for direction, some in self.found.items():
            axes = (0, 1, 2) if direction == "rows" else (0, 2, 1)
            lines += some.evidence * some.found_in(pixels.transpose(axes), self.put_back).transpose(axes)
        return inner(pixels - lines) if self.put_back else _first(lines, pixels, inner)


@dataclass(frozen=True)
class StayAboveDarkest:
    """No pixel ends up under all that were near it, so positive light stays positive."""

    reach: ClassVar[int] = 0  # it looks at its input only, and less far than any network
    words = ""

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        noise = np.ascontiguousarray(inner(pixels))
        for sample, removed in zip(pixels, noise, strict=True):
            values, floor = filters.by_cell(
                sample, filters.around(np.minimum, filters.of_cells(np.minimum, sample))
            )
            np.minimum(view := removed.reshape(values.shape), values - floor, out=view)
        return noise


@dataclass(frozen=True)
class KeepRegionalMeans:
    """White noise has next to no mean over a region, so what was removed there was signal."""

    weight: float
    reach: ClassVar[int] = 3 * CELL
    words = "keep the mean of every region"

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        noise = inner(pixels)
        means = filters.widely_blurred(noise)
        noise -= np.multiply(means, self.weight, out=means)
        return noise


@dataclass(frozen=True)
class CompressHighlights:
    """Beside something thousands of times the noise, the network's least error is greater than the noise."""

    knee: float
    width: float  # over which the slope halves
    steepest: float  # a range of nearby compressed values beside which the network's error is great
    reach: ClassVar[int] = 0
    words = ""

    def curve(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The compressed values, and the slope."""
        above = np.maximum(values - self.knee, 0) / self.width
        return np.minimum(values, self.knee) + self.width * np.log1p(above), 1 / (1 + above)

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        if not (bright := pixels > self.knee).any():
            return inner(pixels)
        pixels = pixels.copy()
        pixels[bright], slope = self.curve(pixels[bright])
        noise = inner(pixels)
        # Expanding would magnify the error where the picture is steep, so a star's core stays as it came.
        highest, lowest = (
            filters.around(end, filters.of_cells(end, pixels)) for end in (np.maximum, np.minimum)
        )
        steep = filters.enlarged(np.minimum((highest - lowest) / self.steepest, 1))[bright]
        noise[bright] /= slope + 0.1 * steep**2 * (1 - slope) ** 2 / slope
        return noise


@dataclass(frozen=True)
class KeepSpikes:
    """Whatever stands further out than noise can is left standing."""

    signals: np.ndarray
    limits: np.ndarray
    reach: ClassVar[int] = 0
    words = ""

    def __call__(self, pixels: np.ndarray, inner: Find) -> np.ndarray:
        noise = np.ascontiguousarray(inner(pixels))
        brightness = filters.cell_means(pixels).mean(0)
        limit = filters.around(
            np.maximum, np.interp(brightness, self.signals, self.limits).astype(np.float32)
        )
        view, limit = filters.by_cell(noise, limit)
        np.clip(view, -limit, limit, out=view)
        return noise


def _first(removed: np.ndarray, pixels: np.ndarray, inner: Find) -> np.ndarray:
    return removed + inner(pixels - removed)


# Of all the stages that one plan can have. Those who must cut blocks before measuring allow for it.
FURTHEST = RemoveOutliers.reach + RemoveStreaks.reach + KeepRegionalMeans.reach
