"""Run many jobs, so that one is read and one written while a third is denoised. A failure stops no other."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from anynoise.batch.one_file import FileRun
from anynoise.batch.options import Options
from anynoise.batch.overlap import StoppedError, Turns
from anynoise.batch.planning import Job
from anynoise.errors import AnynoiseError, AnynoiseWarning, ModelError
from anynoise.formats import UnsupportedError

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


_current: ContextVar[Outcome | None] = ContextVar("outcome", default=None)


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    """The engine does not know which file it is working on, so its warnings are filed here."""
    show = warnings.showwarning

    def file_or_show(message: Warning | str, category: type[Warning], *details: Any, **more: Any) -> None:
        if (outcome := _current.get()) and issubclass(category, AnynoiseWarning):
            outcome.note(str(message))
        else:
            show(message, category, *details, **more)

    with warnings.catch_warnings(action="always", category=AnynoiseWarning):
        warnings.showwarning = file_or_show
        yield


@contextmanager
def run_jobs(
    jobs: Sequence[Job], options: Options, progress: Callable[[Job, float], None]
) -> Iterator[Iterator[Outcome]]:
    """Gives the outcomes in order. Leaving the block early abandons the files that are not finished."""
    turns = Turns(room=options.settings.memory_bytes // 4)
    with _warnings_as_notes(), ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        try:
            yield pool.map(lambda job: _attempt(job, options, turns, progress), jobs)
        finally:
            turns.stopped.set()
            pool.shutdown(cancel_futures=True)


def _attempt(job: Job, options: Options, turns: Turns, progress: Callable[[Job, float], None]) -> Outcome:
    outcome, start = Outcome(job), time.perf_counter()
    if options.skip_existing and job.output.is_file():
        return Outcome(job, "skipped")
    _current.set(outcome)
    try:
        stacks = FileRun(job, options, turns, outcome.note, lambda fraction: progress(job, fraction)).run()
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
