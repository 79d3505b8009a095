"""Run many jobs, so that one is read and one written while a third is denoised. A failure stops no other."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from anynoise.atomic import BusyError, lock_of, reserving, subject_to
from anynoise.batch.in_place import is_denoised, is_in_place, remember
from anynoise.batch.one_file import run_file
from anynoise.batch.options import Job, Options
from anynoise.batch.sharing import SharedResources, StoppedError
from anynoise.batch.side_files import copy_side_file, take_side_files
from anynoise.errors import FormatError, InputError, ModelError, needs_extra
from anynoise.failures import one_line
from anynoise.formats import Stack, UnsupportedError
from anynoise.formats.places import Place, is_store
from anynoise.formats.stamps import Stamp
from anynoise.notes import listening, note
from anynoise.threads import workers

_SECONDS_BETWEEN_LOOKS = 0.2
_FILES_AT_ONCE = 3


@dataclass
class Outcome:
    job: Job
    status: Literal["done", "skipped", "failed"] = "done"
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    kept: bool = False  # it was skipped because its output is there

    def note(self, text: str) -> None:
        if (line := f"{self.job.source}: {text}") not in self.notes:
            self.notes.append(line)


@contextmanager
def run_jobs(
    jobs: Sequence[Job], options: Options, progress: Callable[[Job, float], None]
) -> Iterator[Iterator[Outcome]]:
    """Gives the outcomes in order, but last for files that another run was at.

    Leaving the block early abandons the files that are not finished.
    """
    shared = SharedResources(room=options.settings.memory_bytes // 4)
    attempt = partial(_attempt, options=options, shared=shared, progress=progress)

    def outcomes() -> Iterator[Outcome]:
        left = jobs
        while left:
            busy = []
            for job, outcome in zip(left, pool.map(attempt, left), strict=True):
                if outcome is None:
                    busy.append(job)
                else:
                    yield outcome
            # The other run may yet fail or be killed, and then these are ours.
            if left := busy:
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    with workers(_FILES_AT_ONCE) as pool:
        try:
            yield outcomes()
        finally:
            shared.stopped.set()


def run_job(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[float], None]
) -> list[Stack] | None:
    """Returns the stacks that were written, which can no longer be read; or None if the output is kept."""
    stacks, owner = None, _owner(job.output)
    with _turn_at(job, options) as wanted:
        if wanted:
            try:
                stacks = (_run_store if job.in_blocks else _run_file)(job, options, shared, progress)
            except InputError as error:
                raise InputError(f"{job.source}: {error}") from error
            if owner and owner != _owner(job.output):
                note(f"{job.output} has a new owner or group, since you may not give it the old one.")
    take_side_files(job, options)
    return stacks


@contextmanager
def _turn_at(job: Job, options: Options) -> Iterator[bool]:
    """Says whether the output is to be written. Runs with --skip-existing each reserve theirs."""
    if not options.skip_existing:
        yield True
    elif _is_written(job) and (isinstance(job.output, str) or not lock_of(job.output).exists()):
        yield False
    else:
        with reserving(job.output, wait=False) if isinstance(job.output, Path) else nullcontext():
            yield not _is_written(job)


def _run_file(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[float], None]
) -> list[Stack] | None:
    source, output = Path(job.source), Path(job.output)
    outputs = {path.resolve() for path in (output, options.residual) if path}
    stamp = Stamp(source, outputs, shared.check)
    in_place = options.overwrite and is_in_place(job.source, job.output)
    denoised = in_place and is_denoised(source)
    if denoised and options.settings.changes_pixels:
        note("It has been denoised already, so it was left as it is. To do it again, write to another name.")
        return None

    def approve(draft: Path, final: Path) -> None:
        if in_place and final == output.resolve() and (denoised or options.settings.changes_pixels):
            remember(draft)
        if final in outputs:
            stamp.require_unchanged()

    with subject_to(approve):
        return run_file(job, options, shared, progress)


def _run_store(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[float], None]
) -> list[Stack]:
    with needs_extra("zarr", f"{job.source}: Zarr"):
        from anynoise.batch.stores.one_store import StoreRun

    return StoreRun(job, options, shared, progress).run()


def _owner(place: Place) -> tuple[int, int] | None:
    try:
        status = Path(place).stat()
    except OSError:
        return None
    return status.st_uid, status.st_gid


def _is_written(job: Job) -> bool:
    if isinstance(job.output, Path) and not is_store(job.output):
        return job.output.is_file() and not job.in_blocks
    with needs_extra("zarr", f"{job.output}: Zarr"):
        from anynoise.formats.zarr.draft import is_finished

    return is_finished(job.output)


def _attempt(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[Job, float], None]
) -> Outcome | None:
    """None if another run is at it."""
    outcome, start = Outcome(job), time.perf_counter()
    try:
        with listening(outcome.note):
            stacks = run_job(job, options, shared, lambda fraction: progress(job, fraction))
        if stacks is None:
            return Outcome(job, "skipped", notes=outcome.notes, kept=True)
        outcome.images = [{"shape": s.shape, "axes": s.axes, "dtype": s.dtype.name} for s in stacks]
    except BusyError:
        return None
    except (ModelError, StoppedError):
        raise  # these are the same for every file
    except Exception as error:
        if job.found and isinstance(error, UnsupportedError):
            return Outcome(job, "skipped", notes=[str(error)])
        outcome = Outcome(job, "failed", one_line(error, job.source))
    outcome.seconds = time.perf_counter() - start
    return outcome


def copy_side_files(copies: dict[Path, Path], options: Options) -> list[str]:
    """Those of a folder that belong to no one image. Returns a line for each failure."""
    failures = []
    for source, target in copies.items():
        try:
            copy_side_file(source, target, options)
        except (FormatError, OSError) as problem:
            failures.append(one_line(problem, source))
    return failures
