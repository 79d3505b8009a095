"""Denoise one block of a stack, as if there were no other."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anynoise.engine import rician
from anynoise.engine.image import Image
from anynoise.engine.missing import Nodata, fill, find_missing
from anynoise.engine.plane import PlaneDenoiser
from anynoise.engine.stacks import choosing
from anynoise.engine.stacks.faults import take_out_faults
from anynoise.engine.stacks.measuring import TINY, Noise, measure
from anynoise.engine.stacks.motion import lined_up
from anynoise.engine.stacks.overlaps import nearest
from anynoise.engine.stacks.removing import Remover
from anynoise.engine.stacks.resampling import binned, blurred, enlarged
from anynoise.engine.stacks.single import Single, from_samples, to_samples
from anynoise.noise.filters import CELL
from anynoise.noise.profile import Scale
from anynoise.notes import inform

_LEAST_SIDE = 16


@dataclass(frozen=True)
class Found:
    """In units of `unit`."""

    removed: np.ndarray  # (planes, samples, Y, X)
    levels: np.ndarray  # the noise's deviation in each cell
    unit: float

    def removed_from(self, number: int) -> np.ndarray:
        return from_samples(self.removed[number])

    def levels_in(self, number: int) -> np.ndarray:
        return enlarged(self.levels[number], CELL, self.removed.shape)


def denoise_block(
    stacks: list[np.ndarray], image: Image, denoiser: PlaneDenoiser, tick: Callable[[], None]
) -> Found | None:
    """For (planes, samples, Y, X), and the same at other places along a second axis. The list is spent.

    None if the block is blank. `tick` is called often, and may raise to stop the work.
    """
    step = max(1, len(stacks[0]) // 8)
    scale = _scale(stacks[0][::step], image.nodata) or _scale(stacks[0], image.nodata)
    if scale is None:
        return None
    settings = denoiser.settings
    if settings.sigma is not None:
        settings = replace(settings, noise=settings.sigma / (abs(image.scale) or 1) / scale.unit)
    white = float(np.iinfo(image.dtype).max) if image.dtype.kind in "iu" else 1.0
    single = Single(replace(denoiser, settings=settings), scale, white, tick)
    own = stacks.pop(0)
    count, is_grey = len(own), own.shape[1] == 3 and all((plane == plane[0]).all() for plane in own)
    sources = _sources(own, image.nodata)
    used = np.flatnonzero(sources == np.arange(count))
    planes, *beside = (
        _scaled(stack[:, :1] if is_grey else stack, used, scale, image.nodata) for stack in (own, *stacks)
    )
    del own, stacks[:]

    removed: np.ndarray = np.zeros((0, *planes.shape[1:]), np.float32)
    variances: np.ndarray = np.zeros((0, *(-(-side // CELL) for side in planes.shape[2:])))
    if len(planes):
        removed, variances = _removed(planes, beside, single)
        if settings.rician:
            zero = (-image.offset / (image.scale or 1) - scale.origin.real) / scale.unit
            _remove_floor(planes, removed, variances, zero, given=settings.sigma is not None)
    if len(used) < count:
        places = np.where(sources < 0, len(used), np.searchsorted(used, sources))
        removed, variances = (
            np.concatenate([a, np.zeros((1, *a.shape[1:]), a.dtype)])[places] for a in (removed, variances)
        )
    return Found(removed, np.sqrt(variances), scale.unit)


def _scale(pixels: np.ndarray, nodata: Nodata) -> Scale | None:
    missing = find_missing(pixels, nodata)
    return Scale.of(pixels if missing is None else pixels[~missing])


def _sources(pixels: np.ndarray, nodata: Nodata) -> np.ndarray:
    """For each plane, the one that stands for it: itself, the one that it repeats, or -1 if it is blank."""
    sources = np.arange(len(pixels))
    for number, plane in enumerate(pixels):
        missing = find_missing(plane, nodata)
        valid = plane if missing is None else plane[:, ~missing.any(0)]
        if (
            not valid.size
            or (valid == valid.reshape(len(valid), -1)[:, :1].reshape(-1, *[1] * (valid.ndim - 1))).all()
        ):
            sources[number] = -1
        elif number and np.array_equal(plane, pixels[number - 1], equal_nan=missing is not None):
            sources[number] = sources[number - 1]
    return sources


def _scaled(pixels: np.ndarray, used: np.ndarray, scale: Scale, nodata: Nodata) -> np.ndarray:
    samples = 2 if pixels.dtype.kind == "c" else pixels.shape[1]
    planes = np.empty((len(used), samples, *pixels.shape[2:]), np.float32)
    for number, out in zip(used, planes, strict=True):
        missing = find_missing(plane := pixels[number], nodata)
        out[:] = to_samples(scale(plane if missing is None else fill(plane, missing, max(plane.shape))))
    return planes


def _removed(planes: np.ndarray, beside: list[np.ndarray], single: Single) -> tuple[np.ndarray, np.ndarray]:
    """What to take from the planes, which are left as they came, and the variance of their noise."""
    middle = len(planes) // 2
    if len(planes) < 2 or min(planes.shape[2:]) < _LEAST_SIDE:
        return _alone(planes, single, "there are too few of them, or they are too small")
    profile = single.profile(planes[middle])
    plan = single.plan(profile, planes.shape[1])
    if plan and not plan.share:
        return _alone(planes, single, "they show no noise")

    if (faults := take_out_faults(planes, single, profile)) is not None:
        for stack in beside:
            take_out_faults(stack, single, profile)
        profile = single.profile(planes[middle])
    noise = _as_told(_measured(planes, *single.measured(planes[middle], profile)), single)
    remover = Remover(single, noise)
    if remover.shared_factor(planes[middle], noise.variances[middle], True) > 1.7:
        if faults is not None:
            planes += faults
        return _alone(planes, single, "they share much of their noise")

    estimate, shares = choosing.best_estimate(planes, beside, remover)
    for way in shares:
        inform(f"Across {single.denoiser.settings.across}, {way}.")
    if planes.shape[1] == 1 and single.can_be_told:
        # Positive light stays positive.
        np.clip(estimate, planes.min(), planes.max(), out=estimate)
    if faults is not None:
        planes += faults
    return np.subtract(planes, estimate, out=estimate), noise.variances


def _alone(planes: np.ndarray, single: Single, why: str) -> tuple[np.ndarray, np.ndarray]:
    inform(f"Across {single.denoiser.settings.across}, planes were denoised alone where {why}.")
    removed, variances = np.empty_like(planes), binned(planes[:, 0], CELL)
    for plane, out, cells in zip(planes, removed, variances, strict=True):
        profile = single.profile(plane)
        out[:] = single.noise(plane, single.plan(profile, len(plane)))
        cells[:] = (single.denoiser.settings.sigma or single.measured(plane, profile)[0]) ** 2
    return removed, variances


def _measured(planes: np.ndarray, sigma: float, pooled: float) -> Noise:
    """Where a texture moves, planes differ by more than their noise until they are lined up."""
    noise = measure(planes, sigma, pooled)
    if not noise.doubt:
        return noise
    order = [len(planes) // 2, *nearest(len(planes) // 2, len(planes), 7)]
    before = noise.variances[order].mean() + TINY
    after = measure(lined_up(planes[order], float(before), noise, whole_pixels=True), sigma, pooled)
    # Stretched planes show too little white noise, and beside their seams the first shows too little grain.
    first = after.variances[0].mean() / (noise.variances[order[0]].mean() + TINY)
    if (share := max(first, after.variances.mean() / before)) > 0.9:
        return noise
    return replace(noise.scaled(share), spectrum=after.spectrum, finest=after.finest)


def _as_told(noise: Noise, single: Single) -> Noise:
    """What the user says overrides what was measured."""
    settings = single.denoiser.settings
    if settings.grain is not None:
        noise = noise.with_grain(settings.grain)
    if settings.sigma is None:
        return noise.scaled(settings.noise_factor**2)
    return replace(
        noise, variances=np.full_like(noise.variances, settings.sigma**2), curve=np.ones_like(noise.curve)
    )


def _remove_floor(
    planes: np.ndarray, removed: np.ndarray, variances: np.ndarray, zero: float, given: bool
) -> None:
    """The noise under a magnitude is the same in every plane, and the bright ones tell it best."""
    sigmas = np.sqrt(variances.mean(0))
    if not given:
        underlying, weights = rician.underlying_variance(
            binned((planes - removed)[:, 0], CELL) - zero, variances
        )
        sigmas = np.sqrt(blurred((underlying * weights).sum(0), 2) / blurred(weights.sum(0), 2))
    sigmas = enlarged(sigmas, CELL, planes.shape)
    for plane, out in zip(planes, removed, strict=True):
        out += rician.floor_in(plane - out - zero, sigmas)
