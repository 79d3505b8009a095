"""The `anynoise` command: a file for each subcommand. This one only starts and ends the process.

It imports next to nothing until `main` runs, so that an early Ctrl-C is already met there.
"""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# As a shell reports a program that SIGINT or SIGPIPE ended.
_INTERRUPTED, _NOBODY_READS = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        with _interruptible():
            _prepare_streams()
            from anynoise.cli.commands import run

            return run(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _NOBODY_READS
    finally:
        _drop_unwritable_output()


def start_app() -> int:
    """For a double click, after which there is no terminal to stop the app from."""
    return main(["app", "--quit-when-idle", "--", *sys.argv[1:]])


@contextmanager
def _interruptible() -> Iterator[None]:
    """A compiled library that is interrupted as it loads raises an ImportError in place of the interrupt."""
    pressed = threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    ours = threading.current_thread() is threading.main_thread()
    if ours := ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception as error:
        if pressed.is_set():
            raise KeyboardInterrupt from error
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, or this is a window's process on Windows.
            setattr(sys, name, open(os.devnull, "w", errors="ignore"))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows has no σ.


def _drop_unwritable_output() -> None:
    """Python would try once more as it exits, and print the failure."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
