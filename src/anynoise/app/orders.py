"""What the user asks to be saved, and the command that would do the same."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from anynoise.app.disk import downloads, local_path
from anynoise.batch.options import Job, Options
from anynoise.batch.planning import Plan, plan, whole_plan
from anynoise.formats import split_suffix
from anynoise.viewing.controls import flags_for


@dataclass(frozen=True)
class Order:
    inputs: Sequence[Path]
    output: str | None  # as -o takes it
    report: Path | None
    options: Options
    dropped_in: Path | None = None

    @cached_property
    def planned(self) -> Plan:
        return whole_plan(self.inputs, self.output, self.options)

    def command(self) -> str:
        """The copies of dropped files will be gone, so those go by their names."""
        paths = [path.relative_to(self.dropped_in) if self.dropped_in else path for path in self.inputs]
        words = ["anynoise", "denoise", *(re.sub("^-", "./-", str(path)) for path in paths)]
        for flag, value in (("-o", self.output), ("--report", self.report), ("--axes", self.options.axes)):
            words += [flag, str(value)] if value else []
        words += flags_for(self.options.settings)
        return " ".join(map(_for_powershell if os.name == "nt" else shlex.quote, words))


def output_for(inputs: Sequence[Path], typed: str, dropped: bool) -> str | None:
    """What was typed, which may start at the inputs' folder. By default, results lie beside their inputs."""
    if typed := typed.strip():
        path = local_path(typed, downloads() if dropped else inputs[0].parent)
        return str(path) + os.sep * typed.endswith(("/", os.sep))
    if not dropped:
        return None
    # Beside a copy, it would vanish with the app.
    if len(inputs) > 1:
        return f"{downloads() / 'denoised'}{os.sep}"
    first = Path(plan(inputs, None, Options())[0].output)
    return str(
        downloads() / next(path.name for path in (first, *first.parents) if path.parent in inputs[0].parents)
    )


def folder_of(jobs: Sequence[Job]) -> Path:
    """The nearest that holds every output; of outputs on several drives, the first one's."""
    folders = [Path(job.output).parent for job in jobs]
    return Path(os.path.commonpath([folder for folder in folders if folder.anchor == folders[0].anchor]))


def report_for(jobs: Sequence[Job]) -> Path:
    stem = split_suffix(Path(jobs[0].output).name)[0] if len(jobs) == 1 else "denoising-report"
    return folder_of(jobs) / f"{stem}.html"


def _for_powershell(word: str) -> str:
    """It takes curly quotes for straight ones."""
    return word if re.fullmatch(r"[\w./\\:-]+", word) else "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
