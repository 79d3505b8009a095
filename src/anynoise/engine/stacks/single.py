"""What the rest of the engine does for one plane, offered to a block in its own units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from anynoise.engine import sample, stages
from anynoise.engine.image import Plane
from anynoise.engine.plan import Plan, make_plan, takes_stages
from anynoise.engine.plane import PlaneDenoiser
from anynoise.noise.profile import DIRECTIONS, Profile, Scale

_TO_LUMA_AND_CHROMA = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float32) / np.sqrt(
    [[3], [2], [6]], dtype=np.float32
)
_FAULTS = (stages.RemoveStuckPixels, stages.RemoveStreaks)


def to_samples(pixels: np.ndarray) -> np.ndarray:
    """(samples, Y, X) as a block holds it: luma and two chromas, or a real and an imaginary part."""
    if pixels.dtype.kind == "c":
        return np.concatenate([pixels.real, pixels.imag])
    return np.tensordot(_TO_LUMA_AND_CHROMA, pixels, 1) if len(pixels) == 3 else pixels


def from_samples(samples: np.ndarray) -> np.ndarray:
    if len(samples) == 2:
        return samples[:1] + 1j * samples[1:]
    return np.tensordot(_TO_LUMA_AND_CHROMA.T, samples, 1) if len(samples) == 3 else samples


@dataclass(frozen=True)
class Single:
    denoiser: PlaneDenoiser  # whose settings give the noise in the block's units
    scale: Scale
    white: float  # what a model with units of its own takes for 1
    tick: Callable[[], None] = lambda: None  # is called before each use of the network

    @property
    def can_be_told(self) -> bool:
        info = self.denoiser.network.model.info
        return info.told and takes_stages(info)

    def profile(self, plane: np.ndarray) -> Profile | None:
        return sample.profile_of(Plane.of(from_samples(plane)), self.denoiser.settings)

    @property
    def noise_is_given(self) -> bool:
        return self.denoiser.settings.noise is not None

    def measured(self, plane: np.ndarray, profile: Profile | None = None) -> tuple[float, float]:
        """The deviation of the noise that a plane shows, and the share of that in its 4 × 4 means."""
        profile = profile or self.profile(plane)
        if not profile or not profile.levels:
            return 0.0, 0.25
        return profile.levels.sigma * profile.scale.unit, profile.levels.pooled

    def plan(self, profile: Profile | None, samples: int) -> Plan | None:
        info = self.denoiser.network.model.info
        if not takes_stages(info):
            return None
        return make_plan(profile, self.denoiser.settings, info, complex_values=samples == 2)

    def denoised(self, plane: np.ndarray) -> np.ndarray:
        return plane - self.noise(plane, self.plan(self.profile(plane), len(plane)))

    def noise(self, plane: np.ndarray, plan: Plan | None) -> np.ndarray:
        """As without `across`."""
        if plan:
            return to_samples(self._found(from_samples(plane), plan))
        pixels = plane if len(plane) == 2 else from_samples(plane)
        factor = self.scale.unit / self.white
        if self.denoiser.network.model.info.units == "any":
            factor, origin = 1.0, 0.0
        else:
            origin = np.real(self.scale.origin) / self.white
        parts = np.split(pixels * factor + origin, 2 if len(plane) == 2 else 1)
        return to_samples(np.concatenate([self._found(part, None) for part in parts]) / factor)

    def told_noise(self, plane: np.ndarray, levels: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        """For a plane in whole cells, and the figures of each cell."""
        if not self.can_be_told:
            return self.noise(plane, None)
        self.tick()
        network = self.denoiser.network
        told = np.stack([levels, levels * pooled, np.ones_like(levels)])[None].clip(1e-15)
        if len(plane) == 2:
            return np.concatenate([network.find_noise(part[None], told) for part in plane])
        return to_samples(network.find_noise(from_samples(plane), told))

    def removes_lines_or_stuck_pixels(self, plan: Plan | None) -> bool:
        return bool(_fault_stages(plan)) or self.denoiser.settings.stripes in DIRECTIONS

    def faults(self, plane: np.ndarray, plan: Plan | None) -> np.ndarray | None:
        """The stuck pixels and stripes that the plan removes, or None if it removes none."""
        if not plan or not (chosen := _fault_stages(plan)):
            return None
        self.tick()
        find: stages.Find = np.zeros_like
        for stage in reversed(chosen):
            find = partial(stage, inner=find)
        found = find(self.denoiser.network.padded(plan.scale(from_samples(plane))))
        return to_samples(plan.scale.unit * found[:, : plane.shape[1], : plane.shape[2]])

    def _found(self, pixels: np.ndarray, plan: Plan | None) -> np.ndarray:
        self.tick()
        plane, found = Plane.of(pixels), np.zeros_like(pixels)
        if not plan or not plan.does_nothing:
            for tile, noise in replace(self.denoiser, plan=plan).noise_by_tile(
                plane, plane.whole, lambda _: None
            ):
                found[:, *tile] = noise
        return found


def _fault_stages(plan: Plan | None) -> list[stages.Stage]:
    return [
        s
        for s in (plan.stages if plan else ())
        if isinstance(s, _FAULTS) and not getattr(s, "put_back", False)
    ]
