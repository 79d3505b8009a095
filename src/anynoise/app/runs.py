"""A batch that runs in the background, whatever becomes of the page."""

import secrets
import threading
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from anynoise.app.orders import Order, folder_of
from anynoise.batch.options import Job
from anynoise.batch.running import Outcome, copy_side_files, run_jobs
from anynoise.batch.sharing import StoppedError
from anynoise.failures import one_line
from anynoise.notes import listening
from anynoise.report.writing import reporting
from anynoise.viewing.advice import for_a_window

_MOST_MESSAGES = 50
_SECONDS_TO_JUDGE_BY = 1.0


class Run:
    def __init__(self, order: Order) -> None:
        self.order, self.jobs = order, order.planned.jobs
        self.outcomes: list[Outcome] = []
        self._name, self._folder = secrets.token_hex(4), folder_of(self.jobs)
        # Files are not opened in advance, so each one's share of the work is its size on disk.
        self._sizes = {job: max(Path(job.source).lstat().st_size, 1) for job in self.jobs}
        self._done = dict.fromkeys(self.jobs, 0.0)
        self._notes: list[str] = []
        self._fault: str | None = None
        self._cancelled = threading.Event()
        self._began = time.monotonic()
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    @property
    def active(self) -> bool:
        return self._thread.is_alive()

    def cancel(self) -> None:
        self._cancelled.set()

    def join(self) -> None:
        self._thread.join()

    def _work(self) -> None:
        order = self.order
        try:
            with (
                listening(self._notes.append),
                reporting(order.report, self.jobs, order.options, order.dropped_in) as (options, record),
                run_jobs(self.jobs, options, self._advance) as outcomes,
            ):
                for outcome in outcomes:
                    record(outcome)
                    self._finish(outcome)
                self._fault = next(iter(copy_side_files(order.planned.side_files, options)), None)
        except StoppedError:
            pass
        except Exception as error:
            self._fault = one_line(error)

    def _advance(self, job: Job, fraction: float) -> None:
        if self._cancelled.is_set():
            raise StoppedError
        self._done[job] += fraction

    def _finish(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        if outcome.status != "done":
            self._sizes[outcome.job] = 0  # lest it pass for speed

    def described(self) -> dict[str, Any]:
        active, outcomes = self.active, list(self.outcomes)
        share = sum(size * self._done[job] for job, size in self._sizes.items()) / (
            sum(self._sizes.values()) or 1
        )
        spent = time.monotonic() - self._began
        cancelled = self._cancelled.is_set() and len(outcomes) < len(self.jobs)
        messages = [{"text": self._fault, "failure": True}] if self._fault else []
        messages += [_message(one, one.error, True) for one in outcomes if one.error]
        messages += [{"text": text, "failure": False} for text in self._notes]
        noted = islice(((one, text) for one in outcomes for text in one.notes), _MOST_MESSAGES)
        messages += [_message(one, text, False) for one, text in noted]
        return {
            "name": self._name,
            "active": active,
            "cancelled": cancelled,
            "files": len(self.jobs),
            "counts": Counter(outcome.status for outcome in outcomes),
            "share": round(min(share, 1), 3),
            "secondsLeft": round(spent / share - spent)
            if active and share and spent > _SECONDS_TO_JUDGE_BY
            else None,
            "place": str(self.jobs[0].output if len(self.jobs) == 1 else self._folder),
            "download": self.only_file is not None,
            "report": not active and self.order.report is not None and self.order.report.is_file(),
            "messages": messages[:_MOST_MESSAGES],
        }

    @property
    def only_file(self) -> Path | None:
        """What a run of one file wrote."""
        written = len(self.jobs) == len(self.outcomes) == 1 and self.outcomes[0].status == "done"
        return path if written and (path := Path(self.jobs[0].output)).is_file() else None


def _message(outcome: Outcome, text: str, failure: bool) -> dict[str, Any]:
    source = Path(outcome.job.source)
    plain = for_a_window(text, str(source), str(outcome.job.output)).text
    return {"text": plain.replace(str(source), source.name, 1), "failure": failure}
