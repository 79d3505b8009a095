"""Cut out a region to try, with enough around it that it comes out as in the whole picture."""

from dataclasses import dataclass

from anynoise.batch.options import Crop
from anynoise.engine.blocks import Reach
from anynoise.engine.tiling import Region, widen, within
from anynoise.errors import InputError
from anynoise.formats import Stack
from anynoise.rounding import round_up


@dataclass(frozen=True)
class Cut:
    window: Region  # of the plane: what is denoised
    region: Region  # of the window: what is kept


def plan_cut(stack: Stack, crop: Crop, orientation: int, reach: Reach) -> Cut:
    """`crop` is measured on the picture as a viewer shows it, after its EXIF orientation."""
    shape = (stack.size("Y"), stack.size("X"))
    turned = orientation >= 5
    shown_height, shown_width = shape[::-1] if turned else shape
    left, top, width, height = crop
    if left >= shown_width or top >= shown_height:
        raise InputError(
            f"the crop starts at {left},{top}, outside the {shown_width} × {shown_height} picture."
        )
    rows, columns = slice(top, min(top + height, shown_height)), slice(left, min(left + width, shown_width))
    if turned:
        rows, columns = columns, rows
    if orientation in (3, 4, 6, 7):
        rows = slice(shape[0] - rows.stop, shape[0] - rows.start)
    if orientation in (2, 3, 7, 8):
        columns = slice(shape[1] - columns.stop, shape[1] - columns.start)
    sites = 2 if stack.mosaic else 1
    grid = reach.grid * sites
    aligned = [slice(span.start // grid * grid, round_up(span.stop, grid)) for span in (rows, columns)]
    window = widen((aligned[0], aligned[1]), reach.halo * sites, shape)
    return Cut(window, within((rows, columns), window))


def cropped(planes: Stack, region: Region) -> Stack:
    depth = planes.axes.index("Y")
    sides = [span.stop - span.start for span in region]
    shape = (*planes.shape[:depth], *sides, *planes.shape[depth + 2 :])
    return planes.mapped(lambda plane: plane[region].copy(), shape=shape)
