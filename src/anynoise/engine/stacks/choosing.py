"""Denoise a block's planes in the way, or the blend of ways, that suits them."""

import numpy as np

from anynoise.engine.stacks.components import Components, detail_in
from anynoise.engine.stacks.neighbours import Gathered, Neighbours
from anynoise.engine.stacks.removing import Remover
from anynoise.engine.stacks.trial import Trial, tried_planes
from anynoise.engine.stacks.ways import ALONE, COMPONENTS, GUIDED, MERGED, WIDE
from anynoise.noise.filters import ramp


def best_estimate(
    planes: np.ndarray, beside: list[np.ndarray], remover: Remover
) -> tuple[np.ndarray, dict[str, float]]:
    """The clean planes, and the share of each way in them."""
    single, noise, count = remover.single, remover.noise, len(planes)
    tried = tried_planes(planes)
    components = Components(planes, beside, remover) if single.can_be_told and count > 1 else None
    estimate = components.estimate() if components and components.rank <= 0.6 * count + 1 else None
    # By a rough count, with room for its error, single planes would keep far more of the noise.
    if (
        components
        and estimate is not None
        and 2 * (components.noise_left + 0.015) < detail_in(estimate[tried], noise.variances[tried])
    ):
        return estimate, {COMPONENTS: 1.0}

    neighbours = Neighbours(planes, beside, remover)
    if not single.can_be_told:
        estimate = np.empty_like(planes)
        for number, out in enumerate(estimate):
            out[:] = _merged(WIDE, neighbours, neighbours.gathered(number, MERGED[WIDE]))
        return estimate, {WIDE: 1.0}

    trial = Trial(planes, tried, remover, neighbours)
    if components and estimate is not None:
        trial.add_components(components, estimate)
    trial.add_alone()
    if not trial.has_few_photons:
        trial.add_neighbours()
    shares = {ALONE: 1.0} if trial.is_unsound else trial.shares()
    if estimate is None:
        estimate = np.zeros_like(planes)
    estimate *= shares.get(COMPONENTS, 0)
    merging = [name for name in shares if name in MERGED]
    for number, out in enumerate(estimate):
        if number in tried:
            for name in sorted(shares.keys() - {COMPONENTS}):
                out += shares[name] * trial.estimates[name][tried.index(number)]
            continue
        if ALONE in shares:
            out += shares[ALONE] * neighbours.alone(number)
        if merging:
            gathered = neighbours.gathered(number, max(MERGED[name] for name in merging))
            for name in merging:
                out += shares[name] * _merged(name, neighbours, gathered)
            # The trial does not speak for a plane that is far less like its neighbours.
            if odd := ramp(gathered.mismatches.min() / max(1, *map(min, trial.mismatches)), 1.5, 2.5):
                out += odd * (neighbours.alone(number) - out)
    return estimate, shares


def _merged(way: str, neighbours: Neighbours, gathered: Gathered) -> np.ndarray:
    return neighbours.estimate(gathered, MERGED[way], neighbours.guides(gathered) if way == GUIDED else None)
