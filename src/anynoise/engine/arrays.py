"""Denoise an array of any shape and type, plane by plane."""

from collections.abc import Callable

import numpy as np

from anynoise.engine.across import Neighbours, StackDenoiser, neighbour_steps
from anynoise.engine.axes import as_planes, check_axes, find_across, sample_groups, with_alpha_in_samples
from anynoise.engine.plane import PlaneDenoiser
from anynoise.engine.settings import Settings
from anynoise.engine.telling import require_tellable
from anynoise.engine.tiling import tiles
from anynoise.engine.values import Limits, warn_of_rounding, working_type
from anynoise.errors import InputError, ModelError
from anynoise.models import load_model
from anynoise.models.cores import usable_cores


def denoise_array(
    image: np.ndarray,
    axes: str,
    settings: Settings,
    *,
    alpha: bool = False,
    limits: Limits | None = None,
    progress: Callable[[int], None] | None = None,
    neighbours: Neighbours | None = None,
) -> np.ndarray:
    """`anynoise.denoise`, for callers that know the axes.

    Integer results saturate at `limits`. `progress` is told of each count of Y×X pixels finished.
    A caller that streams a stack gives the `neighbours` of each piece, in place of `settings.across`.
    """
    axes = check_axes(axes, image.shape)
    out = np.empty(image.shape, _output_type(image.dtype, settings))
    if alpha:
        axes = with_alpha_in_samples(axes, image.shape)
    model = load_model(settings.model, settings.device)
    denoiser = PlaneDenoiser(model, settings, settings.threads or usable_cores(), limits)
    if model.info.frames > 1:
        raise ModelError(
            f"The model {model.info.name} only fuses neighbouring planes. "
            'To use them, pass --across T or Z (across="T") with another model.'
        )
    if settings.noise:
        require_tellable(model.info)
    along = None
    if settings.across:
        along = sum(axis not in "YXS" for axis in axes[: find_across(axes, settings.across)])
    if not image.size:
        return out
    if out.dtype.kind in "iu" and image.dtype.kind != "b" and settings.changes_pixels:
        warn_of_rounding(image, settings.nodata)

    sources, targets = as_planes(image, axes), as_planes(out, axes)
    samples = sources.shape[-3] - alpha
    groups = [*sample_groups(samples), *([slice(samples, None)] * alpha)]
    given = {step: as_planes(other, axes) for step, other in (neighbours or {}).items()}
    helped = StackDenoiser(denoiser)
    for index in np.ndindex(sources.shape[:-3]):
        near = {step: other[index] for step, other in given.items()}
        if along is not None:
            near = _neighbours_along(along, sources, index)
        for group in groups:
            source, target = sources[index][group], targets[index][group]
            others = {step: other[group] for step, other in near.items()}
            untouched = (
                image.dtype.kind == "b"
                or group.start == samples
                or not settings.changes_pixels
                or (settings.colour_only and len(source) == 1)
            )
            # The first group stands for the plane; the others are few and alike.
            advance = progress if progress and group is groups[0] else _ignore
            if untouched:
                _copy(denoiser, source, target)
                advance(source[0].size)
            elif image.dtype.kind == "c":
                helped.denoise(
                    source.real, {step: z.real for step, z in others.items()}, target.real, _ignore
                )
                helped.denoise(
                    source.imag, {step: z.imag for step, z in others.items()}, target.imag, advance
                )
            else:
                helped.denoise(source, others, target, advance)
    return out


def _neighbours_along(axis: int, planes: np.ndarray, index: tuple[int, ...]) -> dict[int, np.ndarray]:
    line = np.moveaxis(planes, axis, -4)[index[:axis] + index[axis + 1 :]]
    return {step: line[index[axis] + step] for step in neighbour_steps(index[axis], len(line))}


def _ignore(pixels: int) -> None:
    pass


def _copy(denoiser: PlaneDenoiser, source: np.ndarray, target: np.ndarray) -> None:
    if np.can_cast(source.dtype, target.dtype) or source.dtype.kind == "c":
        target[...] = source
        return
    for tile in tiles(source.shape[1:], (1024, 1024)):
        pixels = source[:, *tile]
        denoiser.subtract(np.zeros(pixels.shape, working_type(source.dtype)), pixels, target[:, *tile])


def _output_type(dtype: np.dtype, settings: Settings) -> np.dtype:
    if dtype.kind not in "biufc":
        raise InputError(f"An image holds numbers, not {dtype}.")
    wanted = dtype if settings.dtype is None else np.dtype(settings.dtype)
    if (wanted.kind == "c") != (dtype.kind == "c"):
        raise InputError(
            f"{dtype} pixels cannot become {wanted}: complex stays complex, and real stays real."
        )
    return wanted
