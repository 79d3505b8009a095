"""`anynoise.denoise_file`."""

import os
import warnings
from pathlib import Path

from numpy.typing import DTypeLike

from anynoise.batch.one_file import FileRun
from anynoise.batch.options import Options
from anynoise.batch.overlap import Turns
from anynoise.batch.planning import plan
from anynoise.engine import Settings
from anynoise.errors import AnynoiseWarning, InputError
from anynoise.formats import MAX_PIXELS, format_by_suffix
from anynoise.models.loading import ModelChoice


def denoise_file(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    model: ModelChoice = "default",
    strength: float = 1.0,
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
    max_pixels: int = MAX_PIXELS,
) -> Path:
    """Remove the noise from an image file, and keep everything else.

    The output appears whole or not at all. Whatever could not be kept is named in an `AnynoiseWarning`.

    Parameters
    ----------
    source : path
        An image file, or a folder with one DICOM series, which becomes one file.
    output : path, optional
        Its suffix chooses the format. In a folder, the file keeps its name.
        By default ``cells.tif`` gives ``cells.denoised.tif``.
    model, strength, colour_only, across, dtype, tile, memory, threads
        As for `anynoise.denoise`.
    axes : str, optional
        A letter for each axis, slowest first, in place of what the file says.
    nodata : float, optional
        A value that marks padding, besides any that the file names.
    crop : (left, top, width, height), optional
        Write only this region, as a trial.
    residual : path, optional
        Also write what was removed, as floats.
    overwrite : bool
        Allow the output to replace a file, even the input.
    max_pixels : int
        A file that claims a larger plane is refused.

    Returns
    -------
    pathlib.Path
        The file written.

    Raises
    ------
    AnynoiseError
        If the input cannot be read, or the output cannot be written as asked.
    """
    settings = Settings(
        model=model,
        strength=strength,
        colour_only=colour_only,
        across=across,
        nodata=nodata,
        dtype=dtype,
        tile=tile,
        memory=memory,
        threads=threads,
    )
    options = Options(
        settings,
        axes=axes,
        crop=crop,
        residual=None if residual is None else Path(residual),
        overwrite=overwrite,
        max_pixels=max_pixels,
    )
    if Path(source).is_dir() and (
        output is None or Path(output).is_dir() or not format_by_suffix(Path(output).name)
    ):
        raise InputError(
            f"{source} is a folder. Call denoise_file on each file in it, or run `anynoise denoise`."
        )
    (job,) = plan([Path(source)], output, options)
    notes: list[str] = []
    FileRun(job, options, Turns(settings.memory_bytes), notes.append, lambda fraction: None).run()
    for text in dict.fromkeys(notes):
        warnings.warn(f"{job.source}: {text}", AnynoiseWarning, stacklevel=2)
    return job.output
