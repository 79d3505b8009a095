"""Released functions that anynoise no longer calls. Each stays in its package's `__all__`, and works."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from anynoise.models import ModelInfo
    from anynoise.settings import Settings


def denoise_array(
    image: np.ndarray,
    axes: str,
    settings: "Settings",
    *,
    alpha: bool = False,
    limits: tuple[float, float] | None = None,
    progress: Callable[[int], None] | None = None,
    neighbours: Mapping[int, np.ndarray] | None = None,
) -> np.ndarray:
    """`anynoise.denoise`, for callers that know the axes.

    Integer results saturate at `limits`. `progress` is told of each count of Y×X pixels finished.
    A caller that streams a stack gives the `neighbours` of each piece by their distance from it,
    in place of `settings.across`.
    """
    from anynoise.engine.image import Image
    from anynoise.engine.pipeline import Pipeline

    done = 0.0

    def advance(pixels: float) -> None:
        nonlocal done
        before, done = done, done + pixels
        if progress:
            progress(round(done) - round(before))

    alone = replace(Image.of(image, axes, alpha), limits=limits)
    if settings.across or not neighbours:
        return Pipeline(alone, settings).run(progress=advance)
    pieces = sorted({**neighbours, 0: image}.items())
    letters = "T" + alone.axes.replace("T", "Q")
    stack = replace(Image.of(np.stack([piece for _, piece in pieces]), letters, alpha), limits=limits)
    own = sum(step < 0 for step in neighbours)
    return Pipeline(stack, replace(settings, across="T")).run((slice(own, own + 1), *alone.whole), advance)[0]


def take_over(data: bytes, info: "ModelInfo") -> tuple[bytes, None]:
    """The graph that is left for ONNX Runtime, which is all of it: `load_model` chooses the runner."""
    return data, None
