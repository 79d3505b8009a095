"""Try the ways on a few planes, and find the one or the blend with the least estimated error."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from anynoise.engine.stacks.components import Components
from anynoise.engine.stacks.measuring import TINY
from anynoise.engine.stacks.neighbours import Neighbours
from anynoise.engine.stacks.removing import Remover
from anynoise.engine.stacks.resampling import enlarged
from anynoise.engine.stacks.ways import ALONE, CLOSE, COMPONENTS, GUIDED, MERGED, WIDE
from anynoise.noise.filters import CELL

_NUDGE = 0.2  # of the noise
_LEAST_LIT = 0.3  # of the pixels. Merging takes each of fewer photons for a change in the scene.
_MARGIN = 0.1
_TRIED_PIXELS = 120_000


def tried_planes(planes: np.ndarray) -> list[int]:
    count = min(len(planes), int(np.clip(_TRIED_PIXELS // planes[0, 0].size, 2 + len(planes) // 24, 12)))
    count = min(count, max(2, len(planes) // 2), 6 + len(planes) // 64)
    return [int((n + 0.5) * len(planes) / count) for n in range(count)]


class Trial:
    """Stein's estimate of the error: what a way removes, and how far its result follows a nudge of noise."""

    def __init__(
        self, planes: np.ndarray, tried: list[int], remover: Remover, neighbours: Neighbours
    ) -> None:
        self._planes, self._tried, self._single, self._neighbours = planes, tried, remover.single, neighbours
        self._noise = noise = remover.noise
        self._profiles = [self._single.profile(plane) for plane in planes[tried]]
        variances = enlarged(noise.variances[tried], CELL, planes.shape)[:, None]
        self._variance = float(variances.mean() + TINY)
        self._nudges = _NUDGE * np.sqrt(variances) * noise.drawn(len(tried), planes.shape)
        self.estimates: dict[str, np.ndarray] = {}
        self._nudged: dict[str, np.ndarray] = {}
        self._followed: dict[str, float] = {}
        self.mismatches: list[np.ndarray] = []

    def add_components(self, components: Components, estimate: np.ndarray) -> None:
        own = self._planes[self._tried]
        self._planes[self._tried] += self._nudges
        nudged = components.estimate()[self._tried]
        self._planes[self._tried] = own
        self._add(COMPONENTS, list(zip(estimate[self._tried], nudged, strict=True)))
        self._followed[COMPONENTS] += components.noise_in_traces

    def add_neighbours(self) -> None:
        """After `add_alone`."""
        neighbours = self._neighbours
        pairs = []
        for number, nudge in zip(self._tried, self._nudges, strict=True):
            plain = neighbours.gathered(number, MERGED[WIDE])
            pairs.append((plain, replace(plain, planes=_with_first(plain.planes[0] + nudge, plain.planes))))
            self.mismatches.append(plain.mismatches)
        for name in (WIDE, CLOSE) if len(plain.planes) > MERGED[CLOSE] else (WIDE,):
            self._add(name, [[neighbours.estimate(one, MERGED[name]) for one in pair] for pair in pairs])
        errors = dict(zip(self.estimates, self._errors(np.eye(len(self.estimates))), strict=True))
        # Guides are of no use where they have twice the error of another way.
        if not neighbours.can_be_guided or errors[ALONE] - min(errors.values()) > self._followed[ALONE] / 2:
            return
        results = []
        for pair, nudged in zip(pairs, self._nudged[ALONE], strict=True):
            guides = neighbours.guides(pair[0])
            both = zip(pair, (guides, _with_first(nudged, guides)), strict=True)
            results.append([neighbours.estimate(one, MERGED[GUIDED], some) for one, some in both])
        self._add(GUIDED, results)

    def add_alone(self) -> None:
        pairs, single = [], self._single
        for number, nudge, profile in zip(self._tried, self._nudges, self._profiles, strict=True):
            plane = self._planes[number]
            plan = single.plan(profile, len(plane))
            pairs.append((self._neighbours.alone(number), plane + nudge - single.noise(plane + nudge, plan)))
        self._add(ALONE, pairs)

    def _add(self, name: str, pairs: Sequence[Sequence[np.ndarray]]) -> None:
        plain, nudged = (np.array(some) for some in zip(*pairs, strict=True))
        self.estimates[name], self._nudged[name] = plain, nudged
        self._followed[name] = (
            float(((nudged - plain) * self._nudges).mean(dtype=float)) / _NUDGE**2 / self._variance
        )

    @property
    def has_few_photons(self) -> bool:
        planes = self._planes[self._tried]
        counted = any(profile.values.counts for profile in self._profiles if profile)
        return counted and bool(np.mean(planes > planes.min()) < _LEAST_LIT)

    @property
    def is_unsound(self) -> bool:
        """Whether the scene may have passed for noise. The estimate then favours any way that is told it."""
        pairs = zip(self._planes[self._tried], self._profiles, strict=True)
        sigmas, pooled = np.transpose([self._single.measured(*pair) for pair in pairs])
        has_grain = max(self._noise.pooled, np.median(pooled)) > 0.3
        doubtful = has_grain or self._variance > 1.3 * np.mean(sigmas**2)
        unlike = self.mismatches and np.median([some[:2] for some in self.mismatches]) > 1.7
        return bool(self._noise.doubt and doubtful and unlike and not self._single.noise_is_given)

    def _errors(self, blends: np.ndarray) -> np.ndarray:
        """For each row of the ways' shares, over the noise's variance and but for a constant."""
        removed = np.array(
            [(self._planes[self._tried] - one).ravel() for one in self.estimates.values()], float
        )
        products = removed @ removed.T / removed.shape[1] / self._variance
        return ((blends @ products) * blends).sum(1) + 2 * blends @ list(self._followed.values())

    def shares(self) -> dict[str, float]:
        names, least = list(self.estimates), max(min(self._followed.values()), 0)
        blends = np.array([b for b in product(range(5), repeat=len(names)) if sum(b) == 4]) / 4
        of = dict(zip(names, blends.T, strict=True))
        # A further way takes time, and must earn it: the error is about the least that any way follows.
        ways = np.count_nonzero(blends, axis=1) - (of[ALONE] * of.get(GUIDED, 0) > 0)
        # The estimate is rough, and blind to flow that has followed the noise, so a near tie goes to ALONE.
        best = blends[np.argmin(self._errors(blends) + least * (0.05 * ways + _MARGIN * (1 - of[ALONE])))]
        return {name: float(share) for name, share in zip(names, best, strict=True) if share}


def _with_first(plane: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.concatenate([plane[None], planes[1:]])
