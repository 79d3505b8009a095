"""Cut an array into blocks of whole shards or chunks. Two tasks that wrote one shard would spoil it."""

import math
from collections.abc import Callable, Sequence

# Enough that halos and a task's own cost are small, and few enough to share out and to lose.
_PLANE_SIDE = 4096
_PIXELS = 2**23


def block_shape(
    shape: Sequence[int],
    unit: Sequence[int],
    axes: str,
    fits: Callable[[Sequence[int]], bool],
    side: int | None = None,
) -> list[int]:
    """A multiple of `unit`, grown first within a plane, up to `side`, and then between planes."""
    block = [min(step, length) for step, length in zip(unit, shape, strict=True)]

    def grow(axis: int, length: int, wanted: bool) -> bool:
        larger = [*block[:axis], min(length, shape[axis]), *block[axis + 1 :]]
        if grown := wanted and larger != block and fits(larger):
            block[:] = larger
        return grown

    def widen(axis: int) -> bool:
        length = block[axis] + unit[axis]
        return grow(axis, length, min(length, shape[axis]) <= (side or _PLANE_SIDE))

    while widen(axes.index("X")) | widen(axes.index("Y")):
        pass
    for axis in reversed([axis for axis, letter in enumerate(axes) if letter not in "YX"]):
        while grow(axis, 2 * block[axis], 2 * math.prod(block) <= _PIXELS):
            pass
    return block
