"""An image as series of planes that have one kind of noise, and windows that sample each evenly."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from anynoise.batch.images import image_of
from anynoise.engine.image import Channel, Image, Plane
from anynoise.engine.missing import find_missing
from anynoise.engine.tiling import Region
from anynoise.formats import Stack

WINDOW = 256


@dataclass(frozen=True)
class Series:
    """A channel's planes, in the units that the file means. The next in time has the next number."""

    name: str
    length: int
    plane: Callable[[int], Plane]
    scale: float = 1.0
    offset: float = 0.0

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.plane(0).shape

    def read(self, number: int, region: Region | None = None) -> np.ndarray:
        """As float64 (samples, Y, X), with NaN for the missing pixels."""
        plane = self.plane(number)
        pixels = plane.read(region or plane.whole)
        floats = pixels.astype(np.float64)
        if (missing := find_missing(pixels, plane.nodata)) is not None:
            floats[missing] = np.nan
        return floats if (self.scale, self.offset) == (1, 0) else floats * self.scale + self.offset

    def windows(self, most: int) -> list[np.ndarray]:
        return [self.read(*place) for place in self.places(most)]

    def places(self, most: int) -> list[tuple[int, Region]]:
        """Up to `most` windows of one shape, spread over the planes and over their area."""
        spans = []
        for length in self.shape[1:]:
            side = length // math.ceil(length / WINDOW)
            spans.append([slice(start, start + side) for start in range(0, length - side + 1, side)])
        regions = list(product(*spans))
        total = self.length * len(regions)
        # Drawn by lot, since even steps can keep landing on one corner of every plane.
        chosen = np.sort(np.random.default_rng(0).choice(total, min(most, total), replace=False))
        return [(int(number) // len(regions), regions[number % len(regions)]) for number in chosen]


def series_in_file(stack: Stack, nodata: float | None = None) -> list[Series]:
    return series_of(image_of(stack).also_missing(nodata), stack.channel_names)


def series_of(image: Image, names: Sequence[str] = ()) -> list[Series]:
    """`names` are those of the axis C."""
    letters = [image.axes[axis] for axis in image.stack_axes]
    apart = letters.index("C") if "C" in letters else None
    others = sorted((n for n in range(len(letters)) if n != apart), key=lambda n: "ZT".find(letters[n]))
    lengths = [image.shape[image.stack_axes[n]] for n in others]
    parts: dict[str, Callable[[Any], Any]] = {"": np.real}
    if image.dtype.kind == "c":
        parts = {"real part": np.real, "imaginary part": np.imag}

    def plane(along_c: int, channel: Channel, part: str, number: int) -> Plane:
        place = dict(zip(others, map(int, np.unravel_index(number, lengths or 1)), strict=False))
        return image.plane(tuple(place.get(n, along_c) for n in range(len(letters))), channel).part(
            parts[part]
        )

    found = []
    for along_c, channel, part in product(range(image.size("C")), image.channels, parts):
        name = ", ".join(filter(None, (channel_name(names, image.size("C"), along_c), channel.name, part)))
        planes = partial(plane, along_c, channel, part)
        found.append(Series(name, math.prod(lengths), planes, image.scale, image.offset))
    return found


def channel_name(names: Sequence[str], count: int, number: int) -> str:
    """The file's own name if it tells the channel from the others; none for a lone channel."""
    if count == 1:
        return ""
    own = number < len(names) and names[number] and names.count(names[number]) == 1
    return names[number] if own else f"channel {number}"
