"""The table of subcommands, and their errors as one line."""

import sys
import warnings
from collections.abc import Sequence
from functools import cache

from cyclopts import App, CycloptsError, Parameter

from anynoise._version import __version__
from anynoise.cli.adapt import adapt
from anynoise.cli.app import app
from anynoise.cli.denoise import denoise
from anynoise.cli.evaluate import evaluate
from anynoise.cli.fiji import fiji
from anynoise.cli.inspect import inspect
from anynoise.cli.messages import error, note
from anynoise.cli.models import models
from anynoise.cli.train import train
from anynoise.failures import explained
from anynoise.notes import listening

commands = App(
    name="anynoise",
    help="Remove noise of any kind from any image, with no training and no settings.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for command in (adapt, app, denoise, evaluate, fiji, inspect, models, train):
    commands.command(command)


def run(arguments: Sequence[str] | None) -> int:
    try:
        with listening(cache(note)), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(message)
            status = commands(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return status or 0
    except CycloptsError as problem:
        error(" ".join(str(problem).split()))
        return 2
    except BrokenPipeError:
        raise  # whoever read the output has gone, which is no fault to report
    except Exception as problem:
        if not (line := explained(problem)) and not isinstance(problem, OSError):
            raise
        error(line or problem)
    return 1
