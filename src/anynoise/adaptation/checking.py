"""Compare two networks on held-out noisy data, with no clean image.

A network that removes r from an image with noise n leaves |n|² − 2 n·r + |r|². The next frame tells n·r
exactly; otherwise it is Stein's estimate, from how r answers to a little more noise of the same kind.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from anynoise.adaptation.pairs import HeldOut, denoised
from anynoise.noise import cells

_BLOCK = 16
_NUDGE = 0.1
# A measured noise may be part texture, so a gain must hold if only this much of it is noise.
_SURELY_NOISE = 0.85
_LEAST_GAIN = 0.002


class Scores(NamedTuple):
    """For each block, as shares of its strip's noise variance."""

    removed: np.ndarray
    noise_removed: np.ndarray
    resynthesised: np.ndarray


def score(network: nn.Module, strips: Sequence[HeldOut]) -> Scores:
    scores = []
    for strip in strips:
        removed = answer = strip.noisy - denoised(network, strip.noisy)
        variance = float(np.mean(np.square(strip.noise, dtype=float))) / (1 if strip.resynthesised else 2)
        if strip.resynthesised:
            nudged = strip.noisy + _NUDGE * strip.noise
            answer = (nudged - denoised(network, nudged) - removed) / _NUDGE
        blocks = [
            cells.cut(part, _BLOCK).mean((1, 2, 3), float) for part in (removed**2, strip.noise * answer)
        ]
        scores.append(
            [*(part / (variance or np.inf) for part in blocks), np.full(len(blocks[0]), strip.resynthesised)]
        )
    return Scores(*(np.concatenate(column) for column in zip(*scores, strict=True)))


def sure_gain(before: Scores, after: Scores) -> float:
    """How much less error is left, as a share of the noise's variance; 0 unless that is beyond doubt."""
    more, more_noise = after.removed - before.removed, after.noise_removed - before.noise_removed
    gains = 2 * np.where(after.resynthesised, _SURELY_NOISE, 1) * more_noise - more
    # A measured noise may also be far too small, which would reward a network for leaving noise in.
    gentler = min(more @ after.resynthesised, more_noise @ after.resynthesised) < 0
    doubt = 3 * gains.std() / np.sqrt(len(gains))
    return float(gains.mean()) if gains.mean() > max(doubt, _LEAST_GAIN) and not gentler else 0.0
