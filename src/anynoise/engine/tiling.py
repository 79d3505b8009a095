"""Cut a plane into tiles that fit the memory budget and waste the least on their halos."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TypeVar, cast

from anynoise.errors import InputError
from anynoise.rounding import round_up

Region = tuple[slice, slice]
Box = tuple[slice, ...]  # of an array with any number of axes

_Slices = TypeVar("_Slices", bound=Box)
_SMALLEST = 32


def tile_shape(
    shape: Sequence[int], halo: int, alignment: int, pixels: int, rims: Sequence[int] = (0, 0)
) -> tuple[int, int]:
    """The sides of the tiles that do the least work when one, with its halo, has at most `pixels`.

    `rims` are the rows and the columns of halo that lie outside the shape.
    """
    height, width = (round_up(side, alignment) for side in shape)

    def cuts(side: int, rim: int) -> Iterator[tuple[int, int, int]]:
        """For ever more tiles: a tile's side, the longest window, and all windows added up."""
        for count in range(1, max(1, side // _SMALLEST) + 1):
            tile = round_up(-(-side // count), alignment)
            if -(-side // tile) == count:
                longest = min(side + rim, tile + min((count - 1) * halo + rim, 2 * halo))
                yield tile, longest, side + 2 * halo * (count - 1)

    if (height + rims[0]) * (width + rims[1]) <= pixels:
        return height, width
    across = list(cuts(width, rims[1]))
    plans = []
    for rows, window_rows, all_rows in cuts(height, rims[0]):
        if fitting := next((cut for cut in across if cut[1] * window_rows <= pixels), None):
            plans.append((all_rows * fitting[2], (rows, fitting[0])))
            if fitting is across[0]:
                break
    if not plans:
        raise InputError("The memory budget is too small for even one tile of this model; raise `memory`.")
    return min(plans)[1]


def tiles(whole: _Slices, tile: Sequence[int]) -> list[_Slices]:
    return list(each_tile(whole, tile))


def each_tile(whole: _Slices, tile: Sequence[int]) -> Iterator[_Slices]:
    spans = (
        [slice(start, min(start + step, span.stop)) for start in range(span.start, span.stop, step)]
        for span, step in zip(whole, tile, strict=True)
    )
    return cast(Iterator[_Slices], product(*spans))


def all_of(shape: Sequence[int]) -> Region:
    """Of the last two axes."""
    return slice(0, shape[-2]), slice(0, shape[-1])


def sides(box: Box) -> list[int]:
    return [span.stop - span.start for span in box]


def area(box: Box) -> int:
    return math.prod(sides(box))


def aligned(region: Region, grid: int, shape: tuple[int, ...]) -> Region:
    """The whole cells that cover the region, as far as the plane goes."""
    rows, columns = (slice(span.start // grid * grid, round_up(span.stop, grid)) for span in region)
    return overlap((rows, columns), all_of(shape))


def overlap(first: _Slices, second: _Slices) -> _Slices:
    """Where there is none, a side is 0 or less."""
    spans = (slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
    return cast(_Slices, tuple(spans))


def widen(region: Region, margin: int, shape: tuple[int, ...]) -> Region:
    """The region with a margin, as far as the plane goes."""
    rows, columns = (
        slice(max(0, span.start - margin), min(side, span.stop + margin))
        for span, side in zip(region, shape[-2:], strict=True)
    )
    return rows, columns


def within(inner: _Slices, outer: _Slices) -> _Slices:
    """Where `inner` lies in an array that holds `outer`."""
    spans = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
    return cast(_Slices, tuple(spans))


def evenly_spaced(length: int, most: int) -> list[int]:
    """Up to `most` of `length` places, from the first to the last."""
    count = min(length, most)
    return [round(step * ((length - 1) / max(count - 1, 1))) for step in range(count)]
