"""The fine-tuning loop: it runs by the clock, and keeps the weights that the check likes best."""

import copy
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from anynoise.adaptation.checking import score, sure_gain
from anynoise.adaptation.pairs import PairMaker, apply
from anynoise.training.loop import rate_at, set_rate
from anynoise.training.muon import Muon
from anynoise.training.recipe import Optimiser

_OPTIMISER = Optimiser(rate=0.002, weight_decay=0, warmup=10, cooldown=0.8)
_BATCH = 6
# Each round cools down and is checked. The first are short, since little data is soon learned by heart.
_ROUNDS = (0, 0.125, 0.25, 0.5, 1)
_MOST_STRIPS = 48


class Tuned(NamedTuple):
    network: nn.Module
    steps: int
    gain: float


def tune(
    start: nn.Module, makers: Sequence[PairMaker], seconds: float, progress: Callable[[float], None]
) -> Tuned:
    """With no sure gain, the result is `start` itself."""
    began, rng = time.monotonic(), np.random.default_rng(0)
    strips = [strip for maker in makers for strip in maker.held_out(rng)]
    strips = [strips[number] for number in rng.permutation(len(strips))[:_MOST_STRIPS]]
    before, best = score(start, strips), Tuned(start, 0, 0.0)
    network, step = copy.deepcopy(start), 0
    optimiser = Muon(network, _OPTIMISER.rate, _OPTIMISER.weight_decay)
    for begins, ends in pairwise(_ROUNDS):
        first = step
        while (done := (time.monotonic() - began) / seconds) < ends:
            set_rate(optimiser, rate_at(_OPTIMISER, step - first, (done - begins) / (ends - begins)))
            _learn(
                network,
                optimiser,
                [makers[n].pair(rng) for n in rng.integers(len(makers), size=_BATCH)],
            )
            step += 1
            progress(done)
        if (gain := sure_gain(before, score(network, strips))) > best.gain:
            best = Tuned(copy.deepcopy(network), step, gain)
    return best


def _learn(network: nn.Module, optimiser: Muon, pairs: list[np.ndarray]) -> None:
    optimiser.zero_grad()
    for samples in {pair.shape[1] for pair in pairs}:
        alike = np.stack([pair for pair in pairs if pair.shape[1] == samples])
        noisy, target = torch.from_numpy(alike).unbind(1)
        # Squares, since only their minimum is the mean of a noisy target.
        error, noise = ((image - target).square().mean((1, 2, 3)) for image in (apply(network, noisy), noisy))
        (error / torch.where(noise > 0, noise, torch.inf)).sum().div(len(pairs)).backward()
    if nn.utils.clip_grad_norm_(network.parameters(), _OPTIMISER.clip).isfinite():
        optimiser.step()
