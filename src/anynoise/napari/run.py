"""Denoise a whole layer in the background, and add the result to the viewer."""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any

import dask.array as da
import numpy as np
from napari import Viewer
from napari.utils.notifications import show_info

from anynoise.engine import denoise
from anynoise.engine.pipeline import Pipeline
from anynoise.napari.layers import Request, layer_like
from anynoise.napari.worker import Progress, Worker

# Bytes. A larger array that is not in memory stays lazy, and so does its result.
LARGEST_READ = 10**9
_LAZY_TILE = 2048


class LayerTask:
    def __init__(self, viewer: Viewer, request: Request) -> None:
        self._viewer, self.request = viewer, request
        read = [level for level in request.levels if not _stays_lazy(level)]
        self._pixels = sum(math.prod(level.shape[: request.layer.ndim]) for level in read)
        self.worker = Worker(partial(_denoise_levels, request), set())
        # Closing the viewer removes its layers, so that stops the run too.
        viewer.layers.events.removed.connect(self._stop_without_source)

    def _stop_without_source(self) -> None:
        source = self.request.layer
        if source not in self._viewer.layers and not (self.worker.done or self.worker.abort_requested):
            self.worker.quit()
            show_info(f"anynoise: stopped, since {source.name} was removed.")

    @property
    def percent(self) -> int:
        return int(100 * self.worker.pixels_done / max(self._pixels, 1))

    def add_result(self) -> None:
        source, levels = self.request.layer, self.worker.result
        data = levels if source.multiscale else levels[0]
        layer = self._viewer.add_layer(layer_like(source, data, name=f"{source.name} denoised"))
        if _stays_lazy(self.request.levels[0]):
            show_info(f"anynoise: {source.name} is too large to hold, so it is denoised as you look at it.")
        if isinstance(levels[-1], da.Array) and self._viewer.dims.ndisplay == 3:
            # In 3D, napari would ask for the whole volume at once.
            self._viewer.dims.ndisplay = 2
        # In an additive blend the noise would show through.
        source.visible, layer.visible = False, True


def _stays_lazy(level: Any) -> bool:
    # A memory map is an ndarray too, and may be of any size.
    in_memory = isinstance(level, np.ndarray) and not isinstance(level, np.memmap)
    return not in_memory and math.prod(level.shape) * np.dtype(level.dtype).itemsize > LARGEST_READ


def _denoise_levels(request: Request, progress: Progress) -> list[Any]:
    """Each level is denoised by itself: to rebuild an overview would take a pass over the finest."""
    axes, settings, alpha = request.axes, request.settings, request.alpha
    return [
        denoise(_in_tiles(level, axes), axes=axes, alpha=alpha, **vars(settings))
        if _stays_lazy(level)
        else Pipeline(request.image(np.asarray(level)), settings).run(progress=progress)
        for level in request.levels
    ]


def _in_tiles(level: Any, axes: str) -> da.Array:
    """Chunks one plane deep, so that showing a plane does not denoise a whole slab."""
    chunks = tuple({"Y": _LAZY_TILE, "X": _LAZY_TILE, "S": -1}.get(axis, 1) for axis in axes)
    if isinstance(level, da.Array):
        return level.rechunk(chunks)
    # Given the array itself, Dask would copy a memory map into memory.
    outline = SimpleNamespace(shape=level.shape, dtype=np.dtype(level.dtype), ndim=len(axes))
    meta = np.empty((0,) * len(axes), outline.dtype)
    return da.from_array(
        outline, chunks, name=False, getitem=lambda _, key: np.asarray(level[key]), meta=meta
    )
