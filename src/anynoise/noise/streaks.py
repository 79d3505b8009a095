"""Stripes and scan streaks along rows: noise that runs on sideways, and is new in every row.

A scene's own lines are in some places only, and fade towards the finest detail. For columns, turn the image.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anynoise.noise.filters import padded, quantile, ramp

REACH = 64
_ROWS = 32
_SLOWEST = 0.06  # cycles a pixel; a shorter streak is grain


@dataclass(frozen=True)
class Streaks:
    sigma: float
    evidence: float  # from 0 to 1: that they are noise, and not the scene's lines
    kernels: np.ndarray  # from the steps between rows to the streaks
    largest_step: float  # what lies beyond is an edge, and must not be smeared along its row

    def found_in(self, pixels: np.ndarray, whole: bool = False) -> np.ndarray:
        """As much of them as stands over the other noise, or the best guess at the `whole` of them."""
        kernel = self.kernels[int(whole)]
        rows, columns = (side // 2 for side in kernel.shape)
        steps = _steps(padded(pixels, rows + 1, columns), self.largest_step)
        shape = [-(-side // 64) * 64 for side in steps.shape[-2:]]
        spread = np.fft.irfft2(np.fft.rfft2(steps, shape) * np.fft.rfft2(kernel, shape), shape)
        return spread[..., 2 * rows + 1 :, 2 * columns :][..., : pixels.shape[-2], : pixels.shape[-1]]


def measure_streaks(windows: np.ndarray, usable: np.ndarray, named: bool) -> Streaks | None:
    """From (windows, samples, Y, X), and the (windows, Y, X) pixels that count.

    None if there is no evidence of them, unless the user has `named` them.
    """
    height, width = windows.shape[-2:]
    length = min(2 * REACH, width // 2 * 2)
    if height <= _ROWS or length < _ROWS:
        return None
    grey = windows.mean(1)
    steps = np.abs(np.diff(grey[..., ::5], axis=1))
    if not (steps := steps[usable[:, 1:, ::5] & (steps > 0)]).size:
        return None
    largest = 4.5 * float(quantile(steps, 0.5))
    blocks = _blocks(_steps(grey, largest), length)
    if not usable.all():
        blocks = blocks[_blocks(usable[:, 1:], length).mean((1, 2)) > 0.8]
    if not len(blocks):
        return None
    down, along = np.fft.fftfreq(_ROWS)[:, None], np.fft.rfftfreq(length)
    taper, gain = _taper_and_gain(length)
    spectra = np.abs(np.fft.rfft2(blocks * taper)) ** 2 / gain
    finest = spectra[:, np.abs(down[:, 0]) > 0.28].mean(1) + np.float32(1e-9 * largest**2)
    floors = finest[:, (along >= _SLOWEST) & (along < 2.5 * _SLOWEST)].mean(1)
    ratios = finest[:, :2].mean(1) / floors
    if not (evidence := 1.0 if named else _evidence(ratios)):
        return None
    # From the quieter blocks, since the rest hold some of the scene.
    quiet = np.minimum(np.quantile(floors, 0.25) * 1.2 / floors, 1) ** 6
    excess = (quiet @ (finest - floors[:, None]) / quiet.sum()).clip(0) * (along < _SLOWEST)
    excess *= min(1, 1.3 * np.median(finest[:, :2].mean(1) - floors).clip(0) / (excess[:2].mean() + 1e-30))
    power = spectra.mean(0)
    power = (power + np.roll(power, 1, 0) + np.roll(power, -1, 0)) / 3
    # What stays is as strong as the rest of the noise, so the network sees white noise.
    share = (down != 0) * excess / np.maximum(power, excess + floors.mean())
    response = (
        np.stack([1 - np.sqrt(1 - share), share])
        * np.exp(-1j * np.pi * down)
        / (2j * np.sin(np.pi * down) + (down == 0))
    )
    kernels = np.fft.fftshift(np.fft.irfft2(response, (_ROWS, length)), (1, 2))[:, 1:, 1:]
    both_sides = np.where(along > 0, 2, 1) / length
    return Streaks(float(np.sqrt(excess @ both_sides)), evidence, kernels.astype(np.float32), largest)


def _evidence(ratios: np.ndarray) -> float:
    """From how many times as strong each block's longest waves are as its floor."""
    least, typical = quantile(ratios, [0.15, 0.5])
    # Faint streaks count if there are many blocks, which differ no more than chance would have them.
    faint = ramp(least, 1.3, 1.5) * ramp(typical / (least + 1e-30), 1.9, 1.7) * ramp(len(ratios), 16, 40)
    return max(ramp(least, 1.6, 2.4) * ramp(len(ratios), 1, 4), faint)


@cache
def _taper_and_gain(length: int) -> tuple[np.ndarray, np.ndarray]:
    """For a block: its taper, and the power that steps between rows and the taper give to white noise."""
    taper = np.outer(*(np.hanning(side + 2)[1:-1] for side in (_ROWS, length))).astype(np.float32)
    gain = np.maximum(4 * np.sin(np.pi * np.fft.fftfreq(_ROWS)[:, None]) ** 2, 0.02).astype(np.float32)
    return taper, gain * np.square(taper).sum()


def _steps(pixels: np.ndarray, largest: float) -> np.ndarray:
    return np.diff(pixels, axis=-2).clip(-largest, largest)


def _blocks(windows: np.ndarray, length: int) -> np.ndarray:
    """Overlapping ones if the sample is small."""
    hop = 2 if windows.size < 100_000 else 1
    views = sliding_window_view(windows, (_ROWS, length), (1, 2))[:, :: _ROWS // hop, :: length // hop]
    return views.reshape(-1, _ROWS, length)
