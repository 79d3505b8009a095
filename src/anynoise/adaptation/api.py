"""`anynoise.adapt`."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from anynoise.adaptation.material import MOST_IMAGES, gather
from anynoise.adaptation.pairs import choose_pair_makers
from anynoise.adaptation.tuning import tune
from anynoise.atomic import writing
from anynoise.engine.tiling import evenly_spaced
from anynoise.errors import InputError, ModelError
from anynoise.inspection.opening import find_images, image_of_array, stacks_in
from anynoise.inspection.series import Series, series_in_file, series_of
from anynoise.models import load_model
from anynoise.models.describing import describe
from anynoise.models.loading import find_model, load_network
from anynoise.nn.registry import Architecture
from anynoise.notes import note
from anynoise.training.export import serialise

Image: TypeAlias = ArrayLike | str | os.PathLike[str]


@dataclass(frozen=True)
class Adaptation:
    """What `anynoise.adapt` did. It can be passed as a `model`.

    Attributes
    ----------
    path : pathlib.Path
        The model file.
    method : str
        "noise2noise", "resynthesis", both with "and" between them, or "" if there was nothing to learn from.
    gain : float
        How far the error fell on held-out data, as a share of the noise's variance. At 0, the file
        holds the starting model.
    steps : int
        The training steps behind the weights that were kept.
    """

    path: Path
    method: str
    gain: float
    steps: int

    def __fspath__(self) -> str:
        return str(self.path)


def adapt(
    images: Image | Sequence[Image],
    output: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] = "default",
    minutes: float = 5,
    axes: str | None = None,
    nodata: float | None = None,
    overwrite: bool = False,
    max_pixels: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Adaptation:
    """Fine-tune a model on noisy images alone, and write its model file.

    If there is nothing to learn, or held-out data show no gain, the file holds the starting model, and an
    `AnynoiseWarning` says so.

    Parameters
    ----------
    images : array, path, or a list of them
        Noisy images from one instrument; a path is a file or a folder. Frames that repeat a scene help most.
    output : path
        The model file, ending in .onnx.
    model : str or path
        "default", "fast", or a model that was adapted before.
    minutes : float
        How long to train. Reading the images and writing the model take about half a minute more.
    axes, nodata, max_pixels
        As for `anynoise.denoise_file`, for every image.
    overwrite : bool
        Replace an earlier model file.
    progress : callable, optional
        Called after each step with the share of the time that has passed.

    Returns
    -------
    Adaptation
    """
    output, start = Path(output), load_model(model).info
    if not (isinstance(minutes, Real) and 0 < minutes < math.inf):
        raise InputError(f"minutes is a number above 0, not {minutes!r}.")
    if (start.units, start.channels, find_model(model).suffix) != ("any", 3, ".onnx"):
        raise ModelError(f"{model}: only default, fast and models like them can be adapted.")
    if output.suffix != ".onnx" or output.is_dir():
        raise InputError(f"{output}: the model needs a file name that ends in .onnx.")
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists; pass --overwrite to replace it.")

    # Opened first, so that a folder that cannot be written to costs no training.
    with writing(output, overwrite) as file:
        chosen, network = _choose(images), load_network(model)
        materials = gather(_channels(chosen, axes, nodata, max_pixels), len(chosen))
        makers = choose_pair_makers(materials, network)
        method, steps, gain = " and ".join(sorted({maker.method for maker in makers} - {""})), 0, 0.0
        if makers:
            network, steps, gain = tune(network, makers, 60 * minutes, progress or (lambda done: None))
        if gain:
            info = describe(
                network,
                Architecture(**start.architecture),
                name=output.stem,
                description=f"{start.name}@{start.digest}, adapted by {method}.",
                licence=start.licence,
                recipe={"adapted": {"from": start.name, "method": method}},
                steps=steps,
            )
            stage = {"parent": f"{start.name}@{start.digest}", "recipe": info.recipe, "steps": steps}
            history = [*start.history, stage | {"digest": info.digest}]
            info = replace(info, history=history, pictures=start.pictures)
            file.write(serialise(network, info, output.suffix))
        else:
            file.write(find_model(model).read_bytes())
    if not gain:
        cause = (
            "Held-out data showed no sure gain"
            if makers
            else "No frames repeat a scene, and the noise has no pattern that can be told from texture"
        )
        note(f"{cause}, so {output} holds the starting model, {start.name}.")
    return Adaptation(output, method, gain, steps)


def _choose(images: Image | Sequence[Image]) -> list[Image]:
    """Arrays and files, evenly thinned."""
    given: list[Any] = list(images) if isinstance(images, list | tuple) else [images]
    paths = [image for image in given if isinstance(image, str | os.PathLike)]
    found = [image for image in given if not isinstance(image, str | os.PathLike)]
    found += find_images(paths) if paths else []
    return [found[number] for number in evenly_spaced(len(found), MOST_IMAGES)]


def _channels(
    images: Sequence[Image], axes: str | None, nodata: float | None, max_pixels: int | None
) -> Iterator[list[Series]]:
    for image in images:
        if isinstance(image, Path):
            with stacks_in(image, axes, max_pixels) as stacks:
                yield [channel for stack in stacks for channel in series_in_file(stack, nodata)]
        else:
            yield series_of(image_of_array(image, axes).also_missing(nodata))
