"""How much of a window each operation must run on, when only a part of the noise is wanted.

A tile's halo is wide for the sake of the statistics and the first layers. The last layers need little of it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anynoise.models.native.kernels import CELL
from anynoise.rounding import round_up

Operation = dict[str, Any]
Cells = tuple[slice, slice]


def pixel_sides(operations: Sequence[Operation]) -> dict[str, int]:
    """How many of the image's pixels one pixel of each value spans."""
    sides = {"z": 1, "surveyed": CELL, "told": CELL}
    for step in operations:
        sides[step["to"]] = sides[step["from"][0]] * step.get("options", {}).get("stride", 1)
    return sides


def needed_rims(operations: Sequence[Operation]) -> dict[str, int]:
    """The cells around the wanted ones in which each value must be right."""
    sides, pixels = pixel_sides(operations), dict.fromkeys([step["to"] for step in operations], 0)
    for step in reversed(operations):
        rim = pixels[step["to"]] + sides[step["to"]] * (step["do"] == "block")
        for name in step["from"]:
            pixels[name] = max(pixels.get(name, 0), round_up(rim, sides[name]))
    return {name: -(-rim // CELL) for name, rim in pixels.items()}


def in_cells(pixels: tuple[slice, slice]) -> Cells:
    rows, columns = (slice(span.start // CELL, -(-span.stop // CELL)) for span in pixels)
    return rows, columns


def widened(cells: Cells, rim: int, limits: Cells) -> Cells:
    rows, columns = (
        slice(max(span.start - rim, limit.start), min(span.stop + rim, limit.stop))
        for span, limit in zip(cells, limits, strict=True)
    )
    return rows, columns


def cut(value: np.ndarray, held: Cells, cells: Cells, side: int) -> np.ndarray:
    """A view of some `cells` of a value that covers the cells `held`. A rim of its own goes with it."""
    rows, columns = (
        slice((span.start - whole.start) * CELL // side, length - (whole.stop - span.stop) * CELL // side)
        for span, whole, length in zip(cells, held, value.shape, strict=False)
    )
    return value[rows, columns]
