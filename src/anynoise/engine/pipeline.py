"""Denoise any box of an image, so that it comes out as in the whole.

Arrays, files, stores, Dask blocks, crops and viewers differ only in the boxes that they ask for.
"""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np

from anynoise.engine import rician, sample, stages
from anynoise.engine.axes import find_across
from anynoise.engine.checking import Check
from anynoise.engine.colour import keep_grey_anywhere
from anynoise.engine.image import Channel, Image, Index, Plane, parts_of
from anynoise.engine.missing import find_missing
from anynoise.engine.network import Network
from anynoise.engine.plan import Plan, make_plan, takes_stages
from anynoise.engine.plane import PlaneDenoiser
from anynoise.engine.sigma import require_one_level, sigma_of
from anynoise.engine.stacks.layout import Layout
from anynoise.engine.stacks.running import StackDenoiser
from anynoise.engine.tiling import Box, area, each_tile, sides
from anynoise.engine.values import convert, note_losses
from anynoise.errors import InputError, ModelError
from anynoise.models import load_model
from anynoise.models.cores import usable_cores
from anynoise.noise.profile import DIRECTIONS, Profile
from anynoise.notes import note
from anynoise.rounding import round_up
from anynoise.settings import Settings

Progress = Callable[[float], None]  # is told of each count of pixels finished, and may raise to stop the work
Profiles = dict[tuple[Index, Channel], Profile | None]

# Raised whenever the same model and settings come to give other pixels, so that no store mixes the two.
PIPELINE = 4
_OVERRIDE = 'To denoise it all the same, give --noise 1x (noise="1x").'


@dataclass(frozen=True)
class Reach:
    """How far outside a box its result looks, at most, in pixels of the image, plane by plane."""

    grid: int  # in Y and X, a window starts on a multiple of this
    halo: int
    halo_with_gaps: int  # missing pixels are filled from further off
    local: bool  # if not, only whole planes come out as in the whole


class Pipeline:
    """Making one reads no pixels, and raises whatever the settings would provoke in every box."""

    def __init__(
        self, image: Image, settings: Settings, memory: int | None = None, profiles: Profiles | None = None
    ) -> None:
        """`memory` is what a caller that holds pixels of its own has left of the budget.

        `profiles` are those already measured, and gain those that `measure` finds.
        """
        self.image, self.settings = image.also_missing(settings.nodata), settings
        self.dtype = _result_type(image.dtype, settings)
        model = load_model(settings.model, settings.device)
        if model.info.frames > 1:
            raise ModelError(
                f"The model {model.info.name} only fuses neighbouring planes, which is no longer a step. "
                'Pass --across T or Z (across="T") with another model.'
            )
        if model.info.needs_told:
            require_one_level(model.info, settings)
        elif settings.tells_noise and not model.info.told:
            raise ModelError(
                f"The model {model.info.name} cannot be told the noise. "
                "Leave out noise and grain, or use default or fast."
            )
        asked = settings.outliers == "remove" or settings.stripes in DIRECTIONS or settings.rician
        if asked and not takes_stages(model.info):
            raise ModelError(
                f"The model {model.info.name} does not work with outliers, stripes and rician. "
                "Use default or fast."
            )
        self._staged = takes_stages(model.info) and (model.info.told or asked)
        if settings.rician and image.dtype.kind == "c":
            raise InputError("rician is for magnitudes. A complex image has no floor, so leave it out.")
        along = find_across(image.axes, settings.across) if settings.across else []
        along = [axis for axis in along if image.shape[axis] > 1]
        self.layout = Layout.of(image, along) if along and all(image.shape) else None
        self._stack: StackDenoiser | None = None
        self._denoiser = PlaneDenoiser(
            Network(model, settings.threads or usable_cores()),
            settings,
            memory or settings.memory_bytes,
            image.limits,
        )
        self.profiles: Profiles = {} if profiles is None else profiles

    @property
    def reach(self) -> Reach:
        denoiser, sites = self._denoiser, self.image.mosaic
        grid, halo, fill = denoiser.network.alignment, denoiser.furthest, denoiser.network.fill_radius
        halo += self._staged * (stages.FURTHEST + stages.TurnPhaseBack.reach * (self.image.dtype.kind == "c"))
        halo, wider = (round_up(each, grid) * sites for each in (halo, halo + 2 * fill))
        return Reach(grid * sites, halo, wider, denoiser.network.is_local)

    def window(self, box: Box, gaps: bool = False) -> Box:
        """All that the result of a box depends on."""
        if self.layout:
            return self.layout.window(self.image, box)
        reach, spans = self.reach, list(box)
        halo = reach.halo_with_gaps if gaps else reach.halo
        for axis in self.image.plane_axes:
            start, stop = box[axis].start // reach.grid * reach.grid, round_up(box[axis].stop, reach.grid)
            spans[axis] = slice(max(0, start - halo), min(stop + halo, self.image.shape[axis]))
        return tuple(spans)

    def measure(self, box: Box) -> None:
        """Find the profiles of a box's planes, reading each window of several planes in one go."""
        image = self.image
        regions = sample.regions(*(image.shape[axis] for axis in image.plane_axes))
        room = self._denoiser.memory // (4 * sum(map(area, regions)) * image.size("S") * image.dtype.itemsize)
        steps = sides(box)
        for axis in reversed(image.stack_axes):
            steps[axis] = max(1, min(steps[axis], room))
            room //= steps[axis]
        for part in each_tile(box, steps):
            wanted = [key for key in product(image.indices(part), image.channels) if key not in self.profiles]
            held = image
            for region in regions if wanted else ():
                held = held.holding(image.with_region(part, region))
            for index, channel in wanted:
                self.profiles[index, channel] = sample.profile_of(held.plane(index, channel), self.settings)

    def fetched(self, box: Box) -> "Pipeline":
        """The same pipeline with the pixels that the box needs in memory, read in one go."""
        window, wider, fetched = self.window(box), self.window(box, gaps=True), copy(self)
        if (
            self.settings.changes_pixels
            and not self.layout
            and any(window[a] != self.image.whole[a] for a in self.image.plane_axes)
        ):
            self.measure(box)
        pixels = self.image.read(window)
        if wider != window and find_missing(pixels, self.image.nodata) is not None:
            del pixels
            window, pixels = wider, self.image.read(wider)
        fetched.image = self.image.holding(window, pixels)
        return fetched

    def expect(self, box: Box, with_levels: bool = False, slab: int = 0, lag: int = 0) -> None:
        """Say that this box will be run in parts, which cut between its planes only and come in order.

        With `across`, many planes are worked out at once, and are then kept for the parts to come.
        """
        self._stack = self.stack_denoiser(box, with_levels, slab, lag)

    def stack_denoiser(
        self, box: Box, with_levels: bool = False, slab: int = 0, lag: int = 0
    ) -> StackDenoiser | None:
        if self.layout is None:
            return None
        return StackDenoiser(self.image, self.layout, self._denoiser, box, with_levels, slab, lag)

    def run(
        self,
        box: Box | None = None,
        progress: Progress | None = None,
        levels: np.ndarray | None = None,
        found: np.ndarray | None = None,
    ) -> np.ndarray:
        """The result in a box that holds all of the axis S, or by default in the whole image.

        `levels`, of the box's shape, is given the noise's deviation. `found` is the noise, if known.
        """
        image, box = self.image, box or self.image.whole
        out = np.empty([span.stop - span.start for span in box], self.dtype)
        if not out.size:
            return out
        pixels, groups = image.read(box), len({channel.samples.start for channel in image.channels})

        def advance(count: float) -> None:
            (progress or _ignore)(count / groups)

        working = self.settings.changes_pixels and not self._left_alone()
        note_losses(pixels, self.dtype, image.nodata, rounded=working)
        stack = self._stack or self.stack_denoiser(box, levels is not None)
        for index, channel in product(self._indices_in_order(box), image.channels):
            source, target = (image.select(array, box, index, channel) for array in (pixels, out))
            measured, profile = None, cache(partial(self._profile, index, channel))
            if not (working and source.size and (len(source) == 3 or self.settings.strengths[0])):
                convert(source, target, image.nodata, image.limits)
                advance(source[0].size)
            elif found is not None:
                self._remove(image.select(found, box, index, channel), source, target)
            elif stack:
                noise, measured = stack.find(index, channel, advance)
                self._remove(noise, source, target)
            else:
                self._denoise(index, channel, profile(), box, target, advance)
            if levels is not None:
                level = image.select(levels, box, index, channel)
                level[:] = self._level(profile, target) if measured is None else measured
                if (missing := find_missing(source, image.nodata)) is not None:
                    level[missing] = 0
        for alpha in image.alpha:
            place = tuple(slice(alpha, alpha + 1) if axis == "S" else slice(None) for axis in image.axes)
            convert(pixels[place], out[place], (), None)
        return out

    def plan(self, profile: Profile | None) -> Plan | None:
        if not self._staged:
            return None
        image, model = self.image, self._denoiser.network.model.info
        plan = make_plan(profile, self.settings, model, abs(image.scale) or 1, image.dtype.kind == "c")
        if plan and profile and self.settings.rician:
            floor = rician.RemoveFloor.of(profile, -image.offset / (image.scale or 1), self._given_sigma)
            return replace(plan, stages=(floor, *plan.stages))
        return plan

    @property
    def _given_sigma(self) -> float | None:
        """In stored units."""
        return self.settings.sigma and self.settings.sigma / (abs(self.image.scale) or 1)

    def _indices_in_order(self, box: Box) -> Iterable[Index]:
        """With `across`, one stack after another, so that the blocks of only one are kept."""
        if not self.layout:
            return self.image.indices(box)
        nth = self.image.stack_axes.index(self.layout.along)
        return sorted(self.image.indices(box), key=lambda index: index[:nth] + index[nth + 1 :])

    def _profile(self, index: Index, channel: Channel) -> Profile | None:
        if (index, channel) in self.profiles:
            return self.profiles[index, channel]
        return sample.profile_of(self.image.plane(index, channel), self.settings)

    def _level(self, measure: Callable[[], Profile | None], result: np.ndarray) -> np.ndarray | float:
        """The deviation of a plane's noise, at the brightness of each pixel of its result."""
        if self._given_sigma:
            return self._given_sigma
        if not (profile := measure()) or not profile.levels:
            return profile.detail * profile.scale.unit if profile else 0.0
        signals = np.nan_to_num(profile.scale(result).real).mean(0)
        return self.settings.noise_factor * profile.scale.unit * profile.levels.at(signals)

    def _left_alone(self) -> bool:
        image = self.image
        grey = all(channel.samples.stop - channel.samples.start < 3 for channel in image.channels)
        if image.dtype.kind == "b":
            note("It has only two values, so it was left as it was.")
        elif self._staged and min(image.size("Y"), image.size("X")) == 1:
            note("It is one pixel thick, too thin to tell noise from detail, so it was left as it was.")
        elif image.labels and self.settings.noise is None:
            note(f"It was taken for labels or flags, since {image.labels}, and left as it was. {_OVERRIDE}")
        elif grey and not self.settings.strengths[0]:
            flag = "--colour-only" if self.settings.colour_only else "--colour-strength"
            note(f"It has no colour, so {flag} left it as it was.")
        else:
            return False
        return True

    def _denoise(
        self,
        index: Index,
        channel: Channel,
        profile: Profile | None,
        box: Box,
        out: np.ndarray,
        advance: Progress,
    ) -> None:
        image, region = self.image, self.image.region_of(box, channel)
        plane, plan = image.plane(index, channel), self.plan(profile)
        if profile and plan and plan.does_nothing:
            if profile.values.labels == 1:
                note(
                    f"It has flat regions and no noise, as labels have, so it was left as it was. {_OVERRIDE}"
                )
            else:
                note("No noise was found, so it was left as it was. If you see some, give --noise LEVEL.")
            convert(plane.read(region), out, image.nodata, image.limits)
            return advance(area(region))
        network = replace(self._denoiser.network, sigma=sigma_of(profile, self.settings, image.scale))
        denoiser = replace(self._denoiser, network=network, plan=plan)
        check = Check(plane, region, profile, self.settings, denoiser.network.model.info.told)
        if image.dtype.kind != "c" or plan:
            denoiser.denoise(plane, region, out, advance, check.add)
            return check.report()
        for pick, counted in ((np.real, _ignore), (np.imag, advance)):
            denoiser.denoise(plane.part(pick), region, pick(out), counted, lambda *_: None)

    def _remove(self, noise: np.ndarray, pixels: np.ndarray, out: np.ndarray) -> None:
        plane = Plane.of(pixels, self.image.nodata)
        missing = find_missing(pixels, plane.nodata) if len(pixels) == 3 else None
        noise = keep_grey_anywhere(pixels if missing is None else np.where(missing, 0, pixels), noise.copy())
        for pick in parts_of(pixels.dtype):
            self._denoiser.remove(pick(noise), pick(pixels), pick(out), plane)


def dry_run(image: Image, settings: Settings) -> Pipeline:
    """For planning work that may be done on other machines, since only they need the device."""
    return Pipeline(image, replace(settings, device=None))


def _ignore(pixels: float) -> None:
    pass


def _result_type(dtype: np.dtype, settings: Settings) -> np.dtype:
    if dtype.kind not in "biufc":
        raise InputError(f"An image holds numbers, not {dtype}.")
    wanted = dtype if settings.dtype is None else np.dtype(settings.dtype)
    if (wanted.kind == "c") != (dtype.kind == "c"):
        raise InputError(
            f"{dtype} pixels cannot become {wanted}: complex stays complex, and real stays real."
        )
    return wanted
