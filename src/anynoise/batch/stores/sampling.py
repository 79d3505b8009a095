"""Show a watcher some planes of a finished store, whose blocks it could not see as they passed."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anynoise.batch.options import PieceWatcher
from anynoise.engine.tiling import evenly_spaced
from anynoise.formats import Stack
from anynoise.formats.guard import read_as
from anynoise.formats.places import Place
from anynoise.formats.zarr.hierarchy import Hierarchy
from anynoise.formats.zarr.images import find_images

_PLANES = 32
_LARGEST_PLANE = 50_000_000


def show_planes(before: Stack, output: Place, watch: Callable[[Stack], PieceWatcher]) -> None:
    """Of the first image: evenly spaced planes and the middle one, in each channel."""
    if math.prod(before.with_whole_planes().piece_shape) > _LARGEST_PLANE * min(before.size("S"), 4):
        return
    with read_as(output, "Zarr"):
        after = replace(find_images(Hierarchy(output))[0].stack, axes=before.axes).with_whole_planes()
    before = before.with_whole_planes()
    channels = before.pieces_by_channel()
    length = channels.shape[1]
    spaced = evenly_spaced(length, _PLANES // len(channels))
    add = watch(before)
    for number in np.unique(channels[:, [*spaced, length // 2]]).tolist():
        add(number, before.read(number), after.read(number))
