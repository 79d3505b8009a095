"""One bar for a whole run, with the time left."""

import os
import sys
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from anynoise.batch.options import Job
from anynoise.cli.messages import console
from anynoise.formats.places import Place


def _bytes_of(source: Place) -> int:
    """A store at a URL is not measured."""
    if isinstance(source, str):
        return 0
    inside = (Path(parent, name) for parent, _, names in os.walk(source) for name in names)
    return sum(path.stat().st_size for path in chain([source], inside) if path.is_file())


class BatchProgress:
    """Files are not opened in advance, so each one's share of the work is its size on disk."""

    def __init__(self, jobs: Sequence[Job], hidden: bool) -> None:
        self._sizes = {job: max(_bytes_of(job.source), 1) if len(jobs) > 1 else 1 for job in jobs}
        self._total, self._finished = float(sum(self._sizes.values())), 0
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=300,
            redirect_stdout=sys.stdout.isatty(),  # JSON lines must reach a pipe, not the bar's stream
            disable=hidden or not console.is_terminal,
        )
        self._task = self._bar.add_task("denoising", total=self._total)
        self._done = dict.fromkeys(jobs, 0.0)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def advance(self, job: Job, fraction: float) -> None:
        self._done[job] += fraction
        self._bar.advance(self._task, fraction * self._sizes[job])

    def finish(self, job: Job, worked: bool) -> None:
        """What a skipped or failed file leaves undone comes off the total, lest it pass for speed."""
        self._finished += 1
        if not worked:
            self._total -= (1 - self._done[job]) * self._sizes[job]
        description = f"{self._finished} of {len(self._sizes)} files" if len(self._sizes) > 1 else "denoising"
        self._bar.update(self._task, total=self._total, description=description)
