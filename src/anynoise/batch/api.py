"""`anynoise.denoise_file`."""

import os
import warnings
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from anynoise.batch.options import Options
from anynoise.batch.overlap import Turns
from anynoise.batch.planning import plan
from anynoise.batch.running import run_job
from anynoise.engine import Settings
from anynoise.errors import AnynoiseWarning, InputError
from anynoise.formats import MAX_PIXELS, format_by_suffix
from anynoise.formats.places import is_store, locate, named_as_store
from anynoise.models.loading import ModelChoice


def denoise_file(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    model: ModelChoice = "default",
    strength: float = 1.0,
    noise: float | None = None,
    grain: float | None = None,
    colour_only: bool = False,
    across: str | None = None,
    axes: str | None = None,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    crop: tuple[int, int, int, int] | None = None,
    residual: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    tile: int | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Any:
    """Remove the noise from an image file or a Zarr store, and keep everything else.

    The output appears whole or not at all. Whatever could not be kept is named in an `AnynoiseWarning`.
    From one store to another, an interrupted run resumes when it is called again.

    Parameters
    ----------
    source : path or URL
        An image file, a Zarr store, or a folder with one DICOM series, which becomes one file.
        Only a store can be at a URL.
    output : path or URL, optional
        Its suffix chooses the format. In a folder, the file keeps its name.
        By default ``cells.tif`` gives ``cells.denoised.tif``.
    model, strength, noise, grain, colour_only, across, dtype, tile, memory, threads, device
        As for `anynoise.denoise`. Where a file scales its values, `noise` is in the scaled units.
    axes : str, optional
        A letter for each axis, slowest first, in place of what the file says.
    nodata : float, optional
        A value that marks padding, besides any that the file names.
    crop : (left, top, width, height), optional
        Write only this region, as a trial.
    residual : path, optional
        Also write what was removed, as floats.
    overwrite : bool
        Allow the output to replace a file, even the input; or a store, but never the input.
    scheduler : str, optional
        The address of a ``dask.distributed`` scheduler, whose workers then denoise the store.
    max_pixels : int
        A file that claims a larger plane is refused.

    Returns
    -------
    pathlib.Path or str
        The file or the store written. A URL is text.

    Raises
    ------
    AnynoiseError
        If the input cannot be read, or the output cannot be written as asked.
    """
    settings = Settings(
        model=model,
        strength=strength,
        noise=noise,
        grain=grain,
        colour_only=colour_only,
        across=across,
        nodata=nodata,
        dtype=dtype,
        tile=tile,
        memory=memory,
        threads=threads,
        device=device,
    )
    options = Options(
        settings,
        axes=axes,
        crop=crop,
        residual=None if residual is None else Path(residual),
        overwrite=overwrite,
        max_pixels=max_pixels,
        scheduler=scheduler,
    )
    place = locate(source)
    target = None if output is None else Path(output)
    one_file = target and format_by_suffix(target.name) and (named_as_store(target) or not target.is_dir())
    if not is_store(place) and Path(place).is_dir() and not one_file:
        raise InputError(
            f"{source} is a folder. Call denoise_file on each file in it, or run `anynoise denoise`."
        )
    (job,) = plan([source], output, options)
    notes: list[str] = []
    run_job(job, options, Turns(settings.memory_bytes), notes.append, lambda fraction: None)
    for text in dict.fromkeys(notes):
        warnings.warn(f"{job.source}: {text}", AnynoiseWarning, stacklevel=2)
    return job.output
