"""Arrays and files as images to look at."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from anynoise.batch.axes import settle_axes
from anynoise.batch.options import Options
from anynoise.batch.planning import plan
from anynoise.dimensions import axes_from_names
from anynoise.engine.axes import guess_axes
from anynoise.engine.image import Image
from anynoise.engine.tiling import Box
from anynoise.errors import InputError
from anynoise.formats import MAX_PIXELS, Stack, open_image
from anynoise.notes import passed_on


def image_of_array(given: Any, axes: str | None, alpha: bool = False) -> Image:
    """Only the boxes that are asked for are read from a lazy array. Masked pixels read as NaN."""
    array = given if isinstance(getattr(given, "dtype", None), np.dtype) else np.asarray(given)
    shape = tuple(array.shape)
    if axes is None and "Y" in (named := axes_from_names(getattr(given, "dims", ()))):
        axes = named
    image = Image.of(array, guess_axes(shape) if axes is None else axes, alpha)
    if array.dtype.kind not in "biufc" or not math.prod(shape):
        raise InputError(f"An image holds numbers, but this is {array.dtype} of shape {shape}.")

    def read(box: Box) -> np.ndarray:
        part = array[box]
        return np.where(np.ma.getmask(part), np.nan, part) if np.ma.is_masked(part) else np.asarray(part)

    return replace(image, read=read)


def find_images(names: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """The files that `anynoise denoise` would read."""
    sources = [job.source for job in plan(names, None, Options())]
    if url := next((source for source in sources if isinstance(source, str)), None):
        raise InputError(
            f"{url}: only `anynoise denoise` reads a URL. Open it with Dask, and pass the array."
        )
    return [Path(source) for source in sources]


@contextmanager
def stacks_in(
    path: Path, axes: str | None, max_pixels: int | None, dataset: str | None = None
) -> Iterator[list[Stack]]:
    """A file's images, with their axes settled. Errors and notes name the file."""
    try:
        with open_image(path, max_pixels or MAX_PIXELS, dataset) as source:
            with passed_on(f"{path}: "):
                stacks = settle_axes(source.stacks, axes)
            yield stacks
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
