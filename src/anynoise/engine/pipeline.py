"""Denoise any box of an image, so that it comes out as in the whole.

Arrays, files, stores, Dask blocks, crops and viewers differ only in the boxes that they ask for.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from anynoise.engine import across
from anynoise.engine.axes import find_across
from anynoise.engine.image import Channel, Image, Index, Plane
from anynoise.engine.missing import find_missing
from anynoise.engine.network import Network
from anynoise.engine.plane import PlaneDenoiser
from anynoise.engine.tiling import Box, Region
from anynoise.engine.values import convert, note_losses
from anynoise.errors import InputError, ModelError
from anynoise.models import load_model
from anynoise.models.cores import usable_cores
from anynoise.notes import note
from anynoise.rounding import round_up
from anynoise.settings import Settings

Progress = Callable[[float], None]  # is told of each count of pixels finished, and may raise to stop the work


@dataclass(frozen=True)
class Reach:
    """How far outside a box its result looks, at most, in pixels of the image."""

    grid: int  # in Y and X, a window starts on a multiple of this
    halo: int
    halo_with_gaps: int  # missing pixels are filled from further off
    planes: int  # along `across`, away from its ends
    local: bool  # if not, only whole planes come out as in the whole


class Pipeline:
    """Making one reads no pixels, and raises whatever the settings would provoke in every box."""

    def __init__(self, image: Image, settings: Settings, memory: int | None = None) -> None:
        """`memory` is what a caller that holds pixels of its own has left of the budget."""
        self.image, self.settings = image.also_missing(settings.nodata), settings
        self.dtype = _result_type(image.dtype, settings)
        model = load_model(settings.model, settings.device)
        if model.info.frames > 1:
            raise ModelError(
                f"The model {model.info.name} only fuses neighbouring planes. "
                'To use them, pass --across T or Z (across="T") with another model.'
            )
        if settings.noise and not model.info.told:
            raise ModelError(
                f"The model {model.info.name} cannot be told the noise. "
                "Leave out noise and grain, or use default or fast."
            )
        self._along = find_across(image.axes, settings.across) if settings.across else None
        self._denoiser = PlaneDenoiser(
            Network(model, settings.threads or usable_cores()),
            settings,
            memory or settings.memory_bytes,
            image.limits,
            abs(image.scale) or 1,
        )

    @property
    def reach(self) -> Reach:
        denoiser, sites = self._denoiser, self.image.mosaic
        grid, halo, fill = denoiser.network.alignment, denoiser.furthest, denoiser.network.fill_radius
        halos, planes = [halo, halo + 2 * fill], 0
        if self._along is not None:
            grid, halos, planes = across.widened(grid, halos)
        halo, wider = (round_up(halo, grid) * sites for halo in halos)
        return Reach(grid * sites, halo, wider, planes, denoiser.network.is_local)

    def window(self, box: Box, gaps: bool = False) -> Box:
        """All that the result of a box depends on."""
        reach, spans = self.reach, list(box)
        halo = reach.halo_with_gaps if gaps else reach.halo
        for axis in self.image.plane_axes:
            start, stop = box[axis].start // reach.grid * reach.grid, round_up(box[axis].stop, reach.grid)
            spans[axis] = slice(max(0, start - halo), min(stop + halo, self.image.shape[axis]))
        if (along := self._along) is not None:
            ends = box[along].start, box[along].stop - 1
            first, last = (across.helping_span(at, self.image.shape[along]) for at in ends)
            spans[along] = slice(first.start, last.stop)
        return tuple(spans)

    def fetched(self, box: Box) -> "Pipeline":
        """The same pipeline with the pixels that the box needs in memory, read in one go."""
        window, wider, fetched = self.window(box), self.window(box, gaps=True), copy(self)
        pixels = self.image.read(window)
        if wider != window and find_missing(pixels, self.image.nodata) is not None:
            del pixels
            window, pixels = wider, self.image.read(wider)
        fetched.image = self.image.holding(window, pixels)
        return fetched

    def run(self, box: Box | None = None, progress: Progress | None = None) -> np.ndarray:
        """The result in a box that holds all of the axis S, or by default in the whole image."""
        image, box = self.image, box or self.image.whole
        out = np.empty([span.stop - span.start for span in box], self.dtype)
        if not out.size:
            return out
        pixels, groups = image.read(box), len({channel.samples.start for channel in image.channels})

        def advance(count: float) -> None:
            (progress or _ignore)(count / groups)

        working = self.settings.changes_pixels and image.dtype.kind != "b"
        note_losses(pixels, self.dtype, image.nodata, rounded=working)
        if self.settings.colour_only and all(c.samples.stop - c.samples.start < 3 for c in image.channels):
            note("It has no colour, so --colour-only left it as it was.")
        for index in image.indices(box):
            for channel in image.channels:
                source, target = (image.select(array, box, index, channel) for array in (pixels, out))
                if working and source.size and not (self.settings.colour_only and len(source) == 1):
                    self._denoise(index, channel, box, target, advance)
                else:
                    convert(source, target, image.nodata, image.limits)
                    advance(source[0].size)
        for sample in image.alpha:
            place = tuple(slice(sample, sample + 1) if axis == "S" else slice(None) for axis in image.axes)
            convert(pixels[place], out[place], (), None)
        return out

    def _denoise(self, index: Index, channel: Channel, box: Box, out: np.ndarray, advance: Progress) -> None:
        image, region = self.image, self.image.region_of(box, channel)
        planes = {step: image.plane(at, channel) for step, at in self._helping(index).items()}
        if image.dtype.kind != "c":
            return self._denoise_real(planes, channel, box, region, out, advance)
        for pick, counted in ((np.real, _ignore), (np.imag, advance)):
            parts = {step: plane.part(pick) for step, plane in planes.items()}
            self._denoise_real(parts, channel, box, region, pick(out), counted)

    def _denoise_real(
        self,
        planes: dict[int, Plane],
        channel: Channel,
        box: Box,
        region: Region,
        out: np.ndarray,
        advance: Progress,
    ) -> None:
        if len(planes) == 1:
            return self._denoiser.denoise(planes[0], region, out, advance)
        windows = [self.image.region_of(self.window(box, gaps), channel) for gaps in (False, True)]
        across.denoise(self._denoiser, planes, region, windows, out, advance)

    def _helping(self, index: Index) -> dict[int, Index]:
        """The plane and its neighbours, by their distance from it along the stack."""
        if self._along is None:
            return {0: index}
        nth = self.image.stack_axes.index(self._along)
        span = across.helping_span(index[nth], self.image.shape[self._along])
        return {at - index[nth]: (*index[:nth], at, *index[nth + 1 :]) for at in span}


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
