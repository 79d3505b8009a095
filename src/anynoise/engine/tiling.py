"""Cut a plane into tiles that fit the memory budget and waste the least on their halos."""

from collections.abc import Iterator
from itertools import product
from typing import TypeVar, cast

from anynoise.errors import InputError
from anynoise.rounding import round_up

Region = tuple[slice, slice]
Box = tuple[slice, ...]  # of an array with any number of axes

_Slices = TypeVar("_Slices", bound=Box)
_SMALLEST = 32


def tile_shape(shape: tuple[int, int], halo: int, alignment: int, pixels: int) -> tuple[int, int]:
    """The sides of the tiles that do the least work when one, with its halo, has at most `pixels`."""
    height, width = (round_up(side, alignment) for side in shape)

    def cuts(side: int) -> Iterator[tuple[int, int, int]]:
        """For ever more tiles: a tile's side, the longest window, and all windows added up."""
        for count in range(1, max(1, side // _SMALLEST) + 1):
            tile = round_up(-(-side // count), alignment)
            if -(-side // tile) == count:
                yield tile, min(side, tile + min(count - 1, 2) * halo), side + 2 * halo * (count - 1)

    if height * width <= pixels:
        return height, width
    across = list(cuts(width))
    plans = []
    for rows, window_rows, all_rows in cuts(height):
        if fitting := next((cut for cut in across if cut[1] * window_rows <= pixels), None):
            plans.append((all_rows * fitting[2], (rows, fitting[0])))
            if fitting is across[0]:
                break
    if not plans:
        raise InputError("The memory budget is too small for even one tile of this model; raise `memory`.")
    return min(plans)[1]


def tiles(shape: tuple[int, int], tile: tuple[int, int]) -> list[Region]:
    spans = [
        [slice(start, min(start + step, side)) for start in range(0, side, step)]
        for side, step in zip(shape, tile, strict=True)
    ]
    return list(product(spans[0], spans[1]))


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
