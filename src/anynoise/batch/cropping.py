"""Find the region of a plane that a user's crop means."""

from dataclasses import replace

from anynoise.batch.options import Crop
from anynoise.engine.tiling import Region, sides
from anynoise.errors import InputError
from anynoise.formats import Metadata, Stack
from anynoise.formats.tags import exif
from anynoise.notes import note


def crop_regions(planes: list[Stack], crop: Crop, metadata: Metadata) -> tuple[list[Stack], list[Region]]:
    """Each image that is as large as the first, and the crop's place in it. `metadata` loses its position."""
    alike = [s for s in planes if all(s.size(axis) == planes[0].size(axis) for axis in "YX")]
    if len(alike) < len(planes):
        note("The crop leaves out the images that differ in size from the first.")
    if metadata.affine is not None:
        metadata.affine = None
        metadata.other.append("position in space")
    return alike, [crop_region(stack, crop, exif.orientation(metadata.exif)) for stack in alike]


def crop_region(stack: Stack, crop: Crop, orientation: int) -> Region:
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
    return rows, columns


def cropped(planes: Stack, region: Region | None) -> Stack:
    if region is None:
        return planes
    depth = planes.axes.index("Y")
    shape = (*planes.shape[:depth], *sides(region), *planes.shape[depth + 2 :])
    return replace(planes.mapped(lambda plane: plane[region].copy()), shape=shape)
