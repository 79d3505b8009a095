"""Denoise a block of an array that is too large to hold, so that it comes out as in the whole."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from anynoise.engine.across import helping_span, load_fuser, neighbour_steps
from anynoise.engine.arrays import denoise_array
from anynoise.engine.axes import find_across
from anynoise.engine.drift import BLOCK, FURTHEST
from anynoise.engine.missing import find_missing
from anynoise.engine.plane import PlaneDenoiser
from anynoise.engine.settings import Settings
from anynoise.engine.tiling import Box, within
from anynoise.models import load_model
from anynoise.rounding import round_up


@dataclass(frozen=True)
class Reach:
    """How far outside a block its result looks."""

    grid: int  # in Y and X, a window starts on a multiple of this
    halo: int
    halo_with_gaps: int  # missing pixels are filled from further off
    planes: int  # along `across`, away from its ends
    local: bool  # if not, planes must stay whole

    @classmethod
    def of(cls, settings: Settings) -> "Reach":
        models = [load_model(settings.model), *([load_fuser()] if settings.across else [])]
        stages = [PlaneDenoiser(model, settings, 1, None) for model in models]
        grid, halo = stages[0].alignment, sum(stage.halo for stage in stages)
        halos = [halo, halo + 2 * sum(stage.fill_radius for stage in stages)]
        if settings.across:
            # Every block that the two networks see must find the shift that it finds in the whole plane.
            grid, halos = math.lcm(grid, BLOCK), [round_up(halo, BLOCK) + FURTHEST + 1 for halo in halos]
        halo, wider = (round_up(halo, grid) for halo in halos)
        # A model that has units of its own spares a constant plane, which no block can recognise.
        local = models[0].info.tiling == "exact" and models[0].info.units == "any"
        return cls(grid, halo, wider, models[-1].info.frames // 2, local)


def result_type(dtype: np.dtype, shape: tuple[int, ...], axes: str, settings: Settings) -> np.dtype:
    """It raises whatever the settings would provoke in every block. Only the blocks need the device."""
    nothing = np.empty([side if axis == "S" else 0 for axis, side in zip(axes, shape, strict=True)], dtype)
    return denoise_array(nothing, axes, replace(settings, device=None)).dtype


def denoise_block(
    read: Callable[[Box], np.ndarray],
    shape: tuple[int, ...],
    block: Box,
    axes: str,
    settings: Settings,
    *,
    alpha: bool = False,
    progress: Callable[[float], None] = lambda fraction: None,
    turn: AbstractContextManager[object] | None = None,
) -> np.ndarray:
    """One block of the result. It holds all of the axis S, and whole planes unless the reach is local.

    `read` gives any box of the array. `turn` is held while the engine works.
    """
    reach = Reach.of(settings)
    along = find_across(axes, settings.across) if settings.across else None

    def window_with(halo: int) -> Box:
        spans = list(block)
        for axis in map(axes.index, "YX"):
            start, stop = block[axis].start // reach.grid * reach.grid, round_up(block[axis].stop, reach.grid)
            spans[axis] = slice(start - halo, stop + halo)
        if along is not None:
            first, last = (
                helping_span(at, shape[along]) for at in (block[along].start, block[along].stop - 1)
            )
            spans[along] = slice(first.start, last.stop)
        return tuple(slice(max(0, s.start), min(s.stop, side)) for s, side in zip(spans, shape, strict=True))

    window, wider = window_with(reach.halo), window_with(reach.halo_with_gaps)
    pixels = read(window)
    parts = (pixels.real, pixels.imag) if pixels.dtype.kind == "c" else (pixels,)
    gaps = [find_missing(part, settings.nodata) for part in parts]
    if all(gap is not None and gap.all() for gap in gaps) or pixels.min() == pixels.max():
        # The empty parts of a sparse volume cost no more than a copy.
        return denoise_array(pixels[within(block, window)], axes, replace(settings, strength=0))
    if wider != window and any(gap is not None for gap in gaps):
        window, pixels = wider, read(wider)
    del parts, gaps
    # A block is as large as `tile` allows, and cutting its window again would double the halos.
    settings = replace(settings, across=None, tile=None if reach.local else settings.tile)

    # A plane at a time, since the planes and the rims around the block need no result.
    kept = within(block, window)
    stacked = [axis for axis, letter in enumerate(axes) if letter not in "YXS"]
    rim = tuple(span for span, letter in zip(kept, axes, strict=True) if letter in "YXS")
    letters = "".join(letter for letter in axes if letter in "YXS")
    out = np.empty([span.stop - span.start for span in block], settings.dtype or pixels.dtype)
    counts = [out.shape[axis] for axis in stacked]
    work = math.prod(counts) * math.prod(pixels.shape[axes.index(letter)] for letter in "YX")
    sources, targets = (np.moveaxis(array, stacked, range(len(stacked))) for array in (pixels, out))
    for index in np.ndindex(*counts):
        place = [kept[axis].start + step for axis, step in zip(stacked, index, strict=True)]
        near = {}
        if along is not None:
            nth = stacked.index(along)
            line = sources[*place[:nth], :, *place[nth + 1 :]]
            near = {step: line[place[nth] + step] for step in neighbour_steps(place[nth], len(line))}
        with turn or nullcontext():
            targets[index] = denoise_array(
                sources[*place, ...],
                letters,
                settings,
                alpha=alpha,
                neighbours=near,
                progress=lambda count: progress(count / work),
            )[rim]
    return out
