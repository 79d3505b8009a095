"""The `anynoise` command: a file for each subcommand, and errors as one line."""

import io
import sys
import warnings
from collections.abc import Sequence
from functools import cache

from cyclopts import App, CycloptsError, Parameter

from anynoise._version import __version__
from anynoise.cli.adapt import adapt
from anynoise.cli.denoise import denoise
from anynoise.cli.evaluate import evaluate
from anynoise.cli.inspect import inspect
from anynoise.cli.messages import error, note
from anynoise.cli.models import models
from anynoise.cli.train import train
from anynoise.errors import AnynoiseError
from anynoise.notes import listening

app = App(
    name="anynoise",
    help="Remove noise of any kind from any image, with no training and no settings.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
app.command(adapt)
app.command(denoise)
app.command(evaluate)
app.command(inspect)
app.command(models)
app.command(train)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows has no σ.
    try:
        with listening(cache(note)), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(message)
            return app(arguments, exit_on_error=False, print_error=False, result_action="return_value") or 0
    except CycloptsError as problem:
        error(" ".join(str(problem).split()))
        return 2
    except AnynoiseError as problem:
        error(problem)
    except OSError as problem:
        error(f"{problem.filename}: {problem.strerror}." if problem.filename else problem)
    except MemoryError:
        error("Out of memory; try a smaller --memory.")
    except KeyboardInterrupt:
        return 130
    return 1
