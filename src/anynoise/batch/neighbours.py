"""Stream a stack for `across`: each piece with its neighbours along that axis."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from anynoise.engine.across import Neighbours, load_fuser, neighbour_steps
from anynoise.engine.axes import find_across
from anynoise.formats import Stack


def require_axis(stacks: Sequence[Stack], across: str, note: Callable[[str], None]) -> None:
    """Some image must have the axis. Others, such as a thumbnail, may lack it."""
    having = [stack for stack in stacks if across in stack.axes]
    for stack in having or stacks:
        find_across(stack.axes, across)
    if len(having) < len(stacks):
        note(f"Its images that have no {across} axis were denoised plane by plane.")


class NeighbourReader:
    """Keeps the pieces that will be needed again if they fit in `room` bytes, and else reads them anew."""

    def __init__(self, stack: Stack, across: str | None, room: int) -> None:
        outer = stack.axes[: len(stack.shape) - stack.piece_ndim]
        # Where the axis lies within a piece, the engine finds the neighbours itself.
        self._length, self._stride, kept = 1, 1, 0
        if across and across in outer:
            self._length = stack.size(across)
            self._stride = math.prod(stack.shape[outer.index(across) + 1 : len(outer)])
        piece_bytes = stack.nbytes // max(1, stack.count)
        if self._length > 1:
            frames = min(load_fuser().info.frames, self._length)
            kept = frames * self._stride if frames * self._stride * piece_bytes <= room else frames
        self.nbytes = kept * piece_bytes
        self._read = lru_cache(kept)(stack.read)

    def __call__(self, index: int) -> tuple[np.ndarray, Neighbours]:
        if self._length == 1:
            return self._read(index), {}
        steps = neighbour_steps(index // self._stride % self._length, self._length)
        # In the file's order, for formats that can only be read forwards.
        pieces = {step: self._read(index + step * self._stride) for step in sorted([0, *steps])}
        return pieces.pop(0), pieces
