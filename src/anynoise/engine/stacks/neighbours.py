"""The way of a volume or a moving scene: merge each plane with its nearest ones, and ask the network."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from anynoise.engine.stacks import events
from anynoise.engine.stacks.measuring import TINY
from anynoise.engine.stacks.merging import Merger
from anynoise.engine.stacks.motion import flow_in, moved_by
from anynoise.engine.stacks.overlaps import nearest
from anynoise.engine.stacks.removing import Remover
from anynoise.engine.stacks.resampling import binned, blurred
from anynoise.noise.filters import CELL

# One plane tells a height poorly, and its own noise had a part in what was found.
_REFITTED = 0.35
_GUIDES_BYTES = 16_000_000


@dataclass(frozen=True)
class Gathered:
    """A plane, then its neighbours lined up with it, nearest first."""

    planes: np.ndarray
    variances: np.ndarray
    numbers: list[int]
    flow: np.ndarray

    @property
    def mismatches(self) -> np.ndarray:
        """How far a typical cell differs from each neighbour, over what the noise explains."""
        squares = binned(np.square(self.planes[1:] - self.planes[0]).mean(1), CELL)
        return np.median(squares / (self.variances[1:] + self.variances[0] + TINY), (1, 2))


class Neighbours:
    """`beside` are the same planes at the nearest places along a second axis, nearest first."""

    def __init__(self, planes: np.ndarray, beside: list[np.ndarray], remover: Remover) -> None:
        self._planes, self._beside, self._remover = planes, beside, remover
        self._merger = Merger(remover.noise)
        self._shared: dict[int, float] = {}
        self.can_be_guided = not beside
        self.alone = lru_cache(max(10, _GUIDES_BYTES // planes[0].nbytes))(
            lambda number: remover.single.denoised(planes[number])
        )

    def gathered(self, number: int, count: int) -> Gathered:
        noise = self._remover.noise
        others = [
            (rank, self._planes, at) for rank, at in enumerate(nearest(number, len(self._planes), count))
        ]
        others += [(rank, stack, number) for rank, stack in enumerate(self._beside)]
        chosen = [(-1, self._planes, number), *sorted(others, key=lambda other: other[0])][:count]
        numbers = [at for _, _, at in chosen]
        planes, variances = np.array([stack[at] for _, stack, at in chosen]), noise.variances[numbers]
        flow = flow_in(planes, float(variances.mean()), noise)
        return Gathered(moved_by(flow, planes), variances, numbers, flow)

    def guides(self, gathered: Gathered) -> np.ndarray:
        """The same planes, each denoised alone."""
        return moved_by(gathered.flow, np.array([self.alone(number) for number in gathered.numbers]))

    def estimate(self, gathered: Gathered, count: int, guides: np.ndarray | None = None) -> np.ndarray:
        """Of the first plane, from so many."""
        remover, planes = self._remover, gathered.planes[:count]
        merged = self._merger.merged(planes, gathered.variances[:count], guides)
        if len(planes) not in self._shared:
            self._shared[len(planes)] = remover.shared_factor(merged.pixels, merged.variances, True)
        clean = remover.denoised(replace(merged, variances=merged.variances * self._shared[len(planes)]))
        if not remover.single.can_be_told:
            return clean
        # A spot that only a few of the planes hold was diluted by the others.
        found = clean - blurred(clean, 5)
        energy = events.energy_in(found)
        weights = _REFITTED * events.sure_of(energy, merged.variances, remover.noise)
        return clean + events.lost_height(planes[0] - clean, found, energy, weights)
