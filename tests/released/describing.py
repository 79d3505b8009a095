"""What a program may rely on, in a form that can be stored. It runs on 0.1.0 too."""

import contextlib
import inspect
import io
import re
from unittest import mock

from anynoise.cli import main


def parameters_of(function):
    """Such as "image" and "*axes=None", where a star marks one that is only a keyword."""
    if not (inspect.isroutine(function) or inspect.isclass(function)):
        return []
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # An exception has no signature.
        return []
    return [
        "*" * (one.kind == one.KEYWORD_ONLY) + str(one.replace(annotation=one.empty)) for one in parameters
    ]


def flags_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as page, mock.patch.dict("os.environ", COLUMNS="400"):
        main([command, "--help"])
    return sorted(set(re.findall(r"(?<=\s)--?[a-z][a-z-]*", page.getvalue())))
