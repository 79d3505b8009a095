"""The centre and the spread that the wrapper removes: of a whole instance, or as smooth fields."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from anynoise.rounding import round_up

CELL = 8

_POOLS = {1: F.avg_pool1d, 2: F.avg_pool2d, 3: F.avg_pool3d}
_INTERPOLATIONS = {1: "linear", 2: "bilinear", 3: "trilinear"}


class Local(NamedTuple):
    """What local pooling found: the image less its mean, and the mean and the spread of each cell."""

    centred: Tensor
    mean: Tensor
    spread: Tensor


class Statistics(NamedTuple):
    """`spread` is exactly 0 where the input is constant."""

    mean: Tensor
    centred: Tensor
    spread: Tensor
    local: Local | None = None


def pooled_statistics(y: Tensor, first_axis: int) -> Statistics:
    """Mean and population deviation over `first_axis` and all later axes."""
    axes = tuple(range(first_axis, y.ndim))
    fixed = y.detach()
    # A rounded mean can fall outside a constant's one value; clamped, it subtracts exactly.
    guess = fixed.mean(axes, keepdim=True)
    guess = torch.minimum(
        torch.maximum(guess, fixed.amin(axes, keepdim=True)), fixed.amax(axes, keepdim=True)
    )
    rest = y - guess
    shift = rest.mean(axes, keepdim=True)
    centred = rest - shift
    # Dividing by the peak keeps the squares from overflowing or vanishing.
    peak = centred.detach().abs().amax(axes, keepdim=True)
    varies = peak > 0
    variance = (centred / torch.where(varies, peak, 1)).square().mean(axes, keepdim=True)
    return Statistics(guess + shift, centred, peak * torch.where(varies, variance, 1).sqrt())


def local_statistics(y: Tensor) -> Statistics:
    """A local mean for each channel, and one local mean deviation for all of them."""
    mean_cells = _to_cells(y)
    mean = _to_pixels(mean_cells, y)
    centred = y - mean
    spread_cells = _to_cells(centred.abs()).mean(1, keepdim=True)
    # In a constant region the spread is rounding error, and dividing by it would make up a texture.
    worst_rounding = (8 + CELL ** (y.ndim - 2) / 4) * torch.finfo(y.dtype).eps
    rounding = worst_rounding * mean_cells.abs().amax(1, keepdim=True)
    spread_cells = torch.where(spread_cells > rounding, spread_cells, 0)
    spread = _to_pixels(spread_cells, y)
    return Statistics(
        torch.where(spread > 0, mean, y), centred, spread, Local(centred, mean_cells, spread_cells)
    )


def local_halo(reach: int) -> int:
    """How far outside a tile the fields look, for a backbone that looks `reach` pixels outside it."""
    for _field in ("spread", "mean"):
        reach = round_up(reach + CELL // 2, CELL) + CELL
    return reach


def among_neighbours(cells: Tensor) -> Tensor:
    rank = cells.ndim - 2
    return _POOLS[rank](F.pad(cells, [1, 1] * rank, mode="replicate"), 3, 1)


def _to_cells(y: Tensor) -> Tensor:
    """Means of cells, each averaged with its neighbours."""
    rank = y.ndim - 2
    padding = [amount for side in reversed(y.shape[2:]) for amount in (0, -side % CELL)]
    if not _in_whole_cells(y):
        y = F.pad(y, padding, mode="replicate")
    return among_neighbours(_POOLS[rank](y, CELL))


def _to_pixels(cells: Tensor, like: Tensor) -> Tensor:
    field = F.interpolate(cells, scale_factor=CELL, mode=_INTERPOLATIONS[like.ndim - 2])
    if not _in_whole_cells(like):
        for axis in range(2, like.ndim):
            field = field.narrow(axis, 0, like.shape[axis])
    return field


def _in_whole_cells(y: Tensor) -> bool:
    """When a graph is traced, this must hold for every size that it may be given."""
    return all(statically_known_true(side % CELL == 0) for side in y.shape[2:])
