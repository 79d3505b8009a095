"""`anynoise denoise`."""

import json
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from anynoise.cli.flags import FILES, MESSAGES, RESOURCES, RESULT, SettingFlags
from anynoise.cli.messages import console, error, note, printable
from anynoise.errors import InputError
from anynoise.notes import listening
from anynoise.settings import Settings

if TYPE_CHECKING:
    from anynoise.batch.running import Outcome


def denoise(
    inputs: Annotated[list[str], Parameter(group=FILES, json_list=False)],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o", group=FILES)] = None,
    output_format: Annotated[str | None, Parameter(group=FILES)] = None,
    include: Annotated[list[str] | None, Parameter(group=FILES, json_list=False)] = None,
    exclude: Annotated[list[str] | None, Parameter(group=FILES, json_list=False)] = None,
    overwrite: Annotated[bool, Parameter(group=FILES)] = False,
    skip_existing: Annotated[bool, Parameter(group=FILES)] = False,
    residual: Annotated[Path | None, Parameter(group=FILES)] = None,
    noise_map: Annotated[Path | None, Parameter(group=FILES)] = None,
    report: Annotated[Path | None, Parameter(group=FILES)] = None,
    flags: Annotated[SettingFlags, Parameter(name="*")] = SettingFlags(),  # type: ignore[valid-type]
    crop: Annotated[str | None, Parameter(group=RESULT)] = None,
    axes: Annotated[str | None, Parameter(group=RESULT)] = None,
    dataset: Annotated[str | None, Parameter(group=RESULT)] = None,
    scheduler: Annotated[str | None, Parameter(group=RESOURCES)] = None,
    max_pixels: Annotated[int | None, Parameter(group=RESOURCES)] = None,
    quiet: Annotated[bool, Parameter(alias="-q", group=MESSAGES)] = False,
    json_lines: Annotated[bool, Parameter(name="--json", group=MESSAGES)] = False,
) -> int:
    """Remove the noise from image files, Zarr stores or whole folders, and keep everything else.

    Parameters
    ----------
    inputs
        Image files, folders, and Zarr stores, which may be URLs.
    output
        A file, whose suffix chooses the format, or a folder, in which each file keeps its name.
        By default a.tif gives a.denoised.tif, and shoot/ gives shoot.denoised/.
    output_format
        Convert every file to the format with this suffix, such as png, ome.tif or nii.gz.
    include
        Only take images whose name or folder matches this pattern, such as '*_bold.nii.gz'. Can be repeated.
    exclude
        Leave out files and folders that match this pattern. Can be repeated.
    overwrite
        Replace outputs that exist.
    skip_existing
        Leave outputs that exist, to resume a batch or to share it between runs.
    residual
        Also write what was removed to this file, as floats.
    noise_map
        Also write the noise's standard deviation at each pixel to this file, as floats.
    report
        Also write an HTML page that shows what was done.
    crop
        Try a region first: LEFT,TOP,WIDTH,HEIGHT in pixels.
    axes
        A letter for each axis, such as TYX or SYX, in place of what the file says.
    dataset
        In an HDF5 file, the one data set to denoise, such as /entry/data. By default, every image.
    scheduler
        The address of a Dask scheduler, whose workers then denoise the Zarr stores.
    max_pixels
        Refuse a file that claims a larger plane. The default is 1000000000.
    quiet
        Print nothing but errors.
    json_lines
        Print a line of JSON for each file, on stdout.
    """
    from anynoise.batch.finding import counted_by_suffix, expanded
    from anynoise.batch.options import Options
    from anynoise.batch.planning import whole_plan
    from anynoise.batch.running import copy_side_files, run_jobs
    from anynoise.cli.batch_progress import BatchProgress
    from anynoise.models.devices import find_gpu

    options = Options(
        settings := Settings(**vars(flags)),
        axes=axes,
        crop=None if crop is None else _parse_crop(crop),
        residual=residual,
        noise_map=noise_map,
        overwrite=overwrite,
        skip_existing=skip_existing,
        max_pixels=Options.max_pixels if max_pixels is None else max_pixels,
        scheduler=scheduler,
        output_format=output_format,
        include=tuple(include or ()),
        exclude=tuple(exclude or ()),
        dataset=dataset,
    )
    if settings.device == "auto" and not (quiet or scheduler):
        note(f"--device auto chose {find_gpu('auto') or 'cpu'}.")
    planned = whole_plan(expanded(inputs), output, options)
    jobs = planned.jobs
    counts: Counter[str] = Counter()
    stacked = None
    reported: AbstractContextManager = nullcontext((options, lambda outcome: None))
    if report:
        from anynoise.report.writing import reporting

        reported = reporting(report, jobs, options)
    with (
        reported as (options, record),
        BatchProgress(jobs, hidden=quiet) as bar,
        run_jobs(jobs, options, bar.advance) as outcomes,
    ):
        for outcome in outcomes:
            record(outcome)
            bar.finish(outcome.job, worked=outcome.status == "done")
            counts[outcome.status] += 1
            _tell(outcome, quiet, json_lines)
            if outcome.status == "skipped" and not outcome.kept:
                planned.passed_over.append(Path(outcome.job.source))
            stacked = stacked or _stack_axis(outcome)
    if report and not quiet:
        console.print(f"wrote {printable(report)}", soft_wrap=True)
    with listening((lambda text: None) if quiet else note):
        for failure in copy_side_files(planned.side_files, options):
            error(failure)
            counts["failed"] += 1
    if stacked and settings.strength and settings.noise is None and not (settings.across or quiet):
        note(f"Each plane was denoised alone. With --across {stacked}, its neighbours help.")
    if not quiet and (len(jobs) > 1 or planned.passed_over):
        rest = f"Passed over: {counted_by_suffix(planned.passed_over)}. " if planned.passed_over else ""
        tally = ", ".join(f"{counts[status]} {status}" for status in ("done", "skipped", "failed"))
        console.print(f"{printable(rest)}{tally}.", soft_wrap=True)
    return 1 if counts["failed"] else 0


def _parse_crop(text: str) -> tuple[int, int, int, int]:
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise InputError(
            f"--crop is LEFT,TOP,WIDTH,HEIGHT in pixels, such as 0,0,512,512; not {text!r}."
        ) from None
    return left, top, width, height


def _stack_axis(outcome: "Outcome") -> str | None:
    sizes = [dict(zip(image["axes"], image["shape"], strict=True)) for image in outcome.images]
    return next((axis for size in sizes for axis in "TZ" if size.get(axis, 1) > 1), None)


def _tell(outcome: "Outcome", quiet: bool, json_lines: bool) -> None:
    job = outcome.job
    if outcome.error:
        error(outcome.error)
    if not quiet:
        for text in outcome.notes:
            note(text)
        if outcome.status == "done":
            console.print(f"wrote {printable(job.output)}", soft_wrap=True)
        elif outcome.kept and not outcome.notes and not job.found:
            console.print(f"kept {printable(job.output)}", soft_wrap=True)
    if json_lines:
        exists = outcome.status == "done" or outcome.kept
        line = {
            "input": str(job.source),
            "output": str(job.output) if exists else None,
            "status": outcome.status,
            "images": outcome.images,
            "seconds": round(outcome.seconds, 3),
            "notes": outcome.notes,
            "error": outcome.error,
        }
        print(json.dumps(line), flush=True)
