"""From an image layer to what the engine takes, and back to a layer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image

from anynoise.engine import image as engine
from anynoise.settings import Settings


@dataclass(frozen=True)
class Request:
    """A layer, and how to denoise it."""

    layer: Image
    axes: str
    settings: Settings

    @property
    def levels(self) -> list[Any]:
        return list(self.layer.data) if self.layer.multiscale else [self.layer.data]

    @property
    def alpha(self) -> bool:
        return self.layer.rgb and self.layer.data.shape[-1] == 4

    def image(self, level: Any) -> engine.Image:
        """One of `levels`, which may be lazy."""
        image = engine.Image.of(level, self.axes, self.alpha)
        return replace(image, dtype=np.dtype(level.dtype), read=lambda box: np.asarray(level[box]))


def stack_axes(layer: Image, dims: Dims) -> list[int]:
    """The layer's axes other than the two in view, which in 3D are the last two of the three."""
    missing = dims.ndim - layer.ndim
    return sorted([axis - missing for axis in dims.order if axis >= missing][:-2])


def axis_letters(layer: Image, dims: Dims, across: int | None) -> str:
    """Y and X for the plane in view, and Z for the axis whose planes help each other."""
    stack, plane = stack_axes(layer, dims), iter("YX")
    letters = ("Z" if axis == across else "Q" if axis in stack else next(plane) for axis in range(layer.ndim))
    return "".join(letters) + "S" * layer.rgb


def layer_like(source: Image, data: Any, **changes: Any) -> Image:
    """A layer that is placed and shown as `source` is. It is hidden, so that nothing is computed yet."""
    state = {**source.as_layer_data_tuple()[1], "metadata": dict(source.metadata), "visible": False}
    layer = Image(data, **state | changes)
    layer.contrast_limits_range = source.contrast_limits_range
    return layer
