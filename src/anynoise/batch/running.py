"""Run many jobs, so that one is read and one written while a third is denoised. A failure stops no other."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from anynoise.batch.one_file import run_file
from anynoise.batch.options import Job, Options
from anynoise.batch.sharing import SharedResources, StoppedError
from anynoise.errors import AnynoiseError, InputError, ModelError, needs_extra
from anynoise.formats import Stack, UnsupportedError
from anynoise.formats.places import is_store
from anynoise.notes import listening
from anynoise.threads import workers

_FILES_AT_ONCE = 3


@dataclass
class Outcome:
    job: Job
    status: Literal["done", "skipped", "failed"] = "done"
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0

    def note(self, text: str) -> None:
        if (line := f"{self.job.source}: {text}") not in self.notes:
            self.notes.append(line)


@contextmanager
def run_jobs(
    jobs: Sequence[Job], options: Options, progress: Callable[[Job, float], None]
) -> Iterator[Iterator[Outcome]]:
    """Gives the outcomes in order. Leaving the block early abandons the files that are not finished."""
    shared = SharedResources(room=options.settings.memory_bytes // 4)
    with workers(_FILES_AT_ONCE) as pool:
        try:
            yield pool.map(lambda job: _attempt(job, options, shared, progress), jobs)
        finally:
            shared.stopped.set()


def run_job(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[float], None]
) -> list[Stack]:
    """Returns the stacks that were written, which can no longer be read."""
    try:
        if not job.in_blocks:
            return run_file(job, options, shared, progress)
        with needs_extra("zarr", f"{job.source}: Zarr"):
            from anynoise.batch.stores.one_store import StoreRun

        return StoreRun(job, options, shared, progress).run()
    except InputError as error:
        raise InputError(f"{job.source}: {error}") from error


def _is_written(job: Job) -> bool:
    # The input is not opened for this, so the output's place alone tells whether it is a store.
    if not job.in_blocks and not is_store(job.output):
        return Path(job.output).is_file()
    with needs_extra("zarr", f"{job.output}: Zarr"):
        from anynoise.formats.zarr.draft import is_finished

    return is_finished(job.output)


def _attempt(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[Job, float], None]
) -> Outcome:
    outcome, start = Outcome(job), time.perf_counter()
    try:
        if options.skip_existing and _is_written(job):
            return Outcome(job, "skipped")
        with listening(outcome.note):
            stacks = run_job(job, options, shared, lambda fraction: progress(job, fraction))
        outcome.images = [{"shape": s.shape, "axes": s.axes, "dtype": s.dtype.name} for s in stacks]
    except (ModelError, StoppedError):
        raise  # these are the same for every file
    except Exception as error:
        if job.found and isinstance(error, UnsupportedError):
            return Outcome(job, "skipped", notes=[str(error)])
        outcome = Outcome(job, "failed", _one_line(job, error))
    outcome.seconds = time.perf_counter() - start
    return outcome


def _one_line(job: Job, error: Exception) -> str:
    if isinstance(error, AnynoiseError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or job.source}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"{job.source}: out of memory. Try a smaller --memory."
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return f"{job.source}: anynoise failed on this file ({cause}). Please report it."
