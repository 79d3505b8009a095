"""Take outliers and stripes out of a block first, or they would pass for what its planes have in common."""

import numpy as np

from anynoise.engine.plan import Plan
from anynoise.engine.stacks.measuring import TINY
from anynoise.engine.stacks.resampling import blurred
from anynoise.engine.stacks.single import Single, from_samples, to_samples
from anynoise.noise.filters import in_whole_cells, median_around, ramp
from anynoise.noise.outliers import any_outliers
from anynoise.noise.profile import Profile


def take_out_faults(planes: np.ndarray, single: Single, profile: Profile | None) -> np.ndarray | None:
    """Returns what was taken, if anything was. `profile` is that of the middle plane."""
    if not profile or planes.shape[1] == 2:
        return None
    plan, step = single.plan(profile, planes.shape[1]), profile.values.step * profile.scale.unit
    outliers, taken = single.denoiser.settings.outliers, []
    if outliers == "remove":
        taken.append(_take_out_outliers(planes, step))
    if single.removes_lines_or_stuck_pixels(plan):
        taken.append(_take_out_as_planned(planes, single))
    elif (
        outliers == "auto"
        and not profile.values.counts
        and (share := _tail_share(planes, single, plan, step))
    ):
        taken.append(_take_out_tails(planes, share, step))
    for more in taken[1:]:
        taken[0] += more
    return taken[0] if taken else None


def _take_out_outliers(planes: np.ndarray, step: float) -> np.ndarray:
    """First the hot pixels that all planes share, which their median shows best; then each plane's own."""
    usual = np.median(planes, 0)
    # With so little noise, the top of a real peak stands out too, but not from its nearest neighbours.
    found, sharp = _outliers(usual, step), _sharp_part(usual)
    shared = np.where((found != 0) & (sharp * found > 0.5 * found**2), sharp, 0)
    faults, usual = np.empty_like(planes), usual - shared
    planes -= shared
    for plane, out in zip(planes, faults, strict=True):
        own = _passing_outliers(plane, usual, step)
        plane -= own
        out[:] = shared + own
    return faults


def _take_out_as_planned(planes: np.ndarray, single: Single) -> np.ndarray:
    """Stripes and stuck pixels: again first those that all planes share."""
    faults, samples, mean = np.zeros_like(planes), planes.shape[1], planes.mean(0)
    if (shared := single.faults(mean, single.plan(single.profile(mean), samples))) is not None:
        faults += shared
        planes -= shared
    # One small plane may hold too few stuck pixels to be sure of them.
    profiles = [single.profile(planes[len(planes) * quarter // 4]) for quarter in (2, 1, 3)]
    plan = single.plan(max(profiles, key=lambda one: sum(one.spikes.stuck) if one else -1), samples)
    for plane, out in zip(planes, faults, strict=True):
        if (own := single.faults(plane, plan)) is not None:
            out += own
            plane -= own
    return faults


def _tail_share(planes: np.ndarray, single: Single, plan: Plan | None, step: float) -> float:
    """From 0 to 1: that spikes in single pixels are a large part of the noise, and go from a plane alone."""
    plane, before = planes[len(planes) // 2], planes[len(planes) // 2 - 1]
    spikes = _passing_outliers(plane, before, step)
    energy = float(np.square(spikes).sum())
    weight = ramp(energy / float(np.square(plane - before).sum() / 2 + TINY), 0.03, 0.06)
    if not weight or np.count_nonzero(spikes) < 5:
        return 0.0
    # By the median, since the few largest may be too bright for a network to take for noise.
    large = np.abs(spikes) >= np.median(np.abs(spikes[spikes != 0]))
    return weight * ramp(float(np.median(single.noise(plane, plan)[large] / spikes[large])), 0.3, 0.5)


def _take_out_tails(planes: np.ndarray, share: float, step: float) -> np.ndarray:
    mean = planes.mean(0)
    faults = np.array([share * _passing_outliers(plane, mean, step) for plane in planes])
    # A long tail on one side, as speckle has, is a part of the brightness.
    faults -= blurred(faults.mean(0), 4)
    planes -= faults
    return faults


def _passing_outliers(plane: np.ndarray, usual: np.ndarray, step: float) -> np.ndarray:
    """Those that stand out both from their surroundings and from what is usual in their place."""
    first, second = _outliers(plane, step), _outliers(plane - usual, step)
    return np.where(first * second > 0, np.where(np.abs(first) < np.abs(second), first, second), 0)


def _outliers(plane: np.ndarray, step: float) -> np.ndarray:
    found = any_outliers(in_whole_cells(from_samples(plane)), step)
    return to_samples(found[:, : plane.shape[1], : plane.shape[2]])


def _sharp_part(plane: np.ndarray) -> np.ndarray:
    pixels = from_samples(plane)
    return to_samples(pixels - median_around(pixels, 1))
