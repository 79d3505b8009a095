"""What the report keeps of an image as its pieces pass: every plane's mean, and one plane's windows."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from anynoise.engine.tiling import Region, all_of, tiles
from anynoise.formats import Stack
from anynoise.inspection.series import Series, channel_name, series_in_file

SIDE = 320
_WINDOWS = 4
_CANDIDATES = 5


@dataclass(frozen=True)
class Exhibit:
    """A plane's most detailed region, and windows to measure its noise on; each before and after."""

    plane: int
    region: Region
    pictures: tuple[np.ndarray, np.ndarray]
    windows: tuple[list[np.ndarray], list[np.ndarray]]


@dataclass
class Trace:
    """One channel. For each plane: its mean before, its mean after, and the mean size of what was removed."""

    planes: dict[int, np.ndarray] = field(default_factory=dict)
    exhibit: Exhibit | None = None


@dataclass
class Evidence:
    stack: Stack  # in pieces that hold whole planes
    nodata: float | None
    exhibits: int  # how many of its channels get one
    traces: dict[str, Trace] = field(default_factory=dict)

    def add(self, index: int, before: np.ndarray, after: np.ndarray) -> None:
        stack, depth = self.stack, len(self.stack.shape) - self.stack.piece_ndim
        sizes, place = list(stack.shape[:depth]), list(np.unravel_index(index, stack.shape[:depth]))
        outer_name = ""
        if (axis := stack.axes[:depth].find("C")) >= 0:
            outer_name = channel_name(stack.channel_names, stack.size("C"), int(place[axis]))
            del place[axis], sizes[axis]
        piece, pieces = int(np.ravel_multi_index(place, sizes)) if sizes else 0, int(np.prod(sizes))

        for old, new in zip(self._channels(before), self._channels(after), strict=True):
            trace = self.traces.setdefault(", ".join(filter(None, (outer_name, old.name))), Trace())
            for plane in range(old.length):
                trace.planes[piece * old.length + plane] = _means(old, new, plane)
            middle = divmod(pieces * old.length // 2, old.length)
            if piece == middle[0] and sum(bool(t.exhibit) for t in self.traces.values()) < self.exhibits:
                trace.exhibit = _exhibit(old, new, middle[1], pieces * old.length // 2)

    def _channels(self, piece: np.ndarray) -> list[Series]:
        axes = self.stack.axes[-piece.ndim :]
        alone = replace(self.stack, shape=piece.shape, axes=axes, dtype=piece.dtype, read=lambda _: piece)
        return series_in_file(alone, self.nodata)


def _means(before: Series, after: Series, plane: int) -> np.ndarray:
    sums, removed = np.zeros(3), 0.0
    for tile in tiles(all_of(before.shape), (512, 512)):
        a, b = before.read(plane, tile), after.read(plane, tile)
        known = np.isfinite(a) & np.isfinite(b)
        sums += [known.sum(), a.sum(where=known), b.sum(where=known)]
        removed += np.abs(a - b).sum(where=known)
    return np.array([*sums[1:], removed]) / (sums[0] or np.nan)


def _exhibit(before: Series, after: Series, plane: int, number: int) -> Exhibit:
    old, new = _one_plane(before, plane), _one_plane(after, plane)
    rows, columns = [
        [
            slice(start, min(side, start + SIDE))
            for start in np.linspace(0, max(0, side - SIDE), _CANDIDATES, dtype=int)
        ]
        for side in old.shape[1:]
    ]

    # Roots, so that one hot pixel does not outweigh a field of texture.
    region = max(
        product(rows, columns), key=lambda region: np.nansum(np.abs(np.diff(new.read(0, region))) ** 0.5)
    )
    return Exhibit(
        number,
        region,
        (old.read(0, region), new.read(0, region)),
        (old.windows(_WINDOWS), new.windows(_WINDOWS)),
    )


def _one_plane(channel: Series, plane: int) -> Series:
    return replace(channel, length=1, plane=lambda _: channel.plane(plane))
