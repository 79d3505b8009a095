"""An error as one line for the user."""

from anynoise.errors import AnynoiseError
from anynoise.out_of_memory import advice_if_out_of_memory


def explained(error: Exception, source: object = None) -> str | None:
    """None for an error that nothing foresaw. `source` is the file at hand, if there is one."""
    if advice := advice_if_out_of_memory(error):
        return _about(source, advice)
    if isinstance(error, OSError) and error.strerror:
        return _about(error.filename or source, f"{error.strerror}.")
    return str(error) if isinstance(error, AnynoiseError) else None


def one_line(error: Exception, source: object = None) -> str:
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    unforeseen = f"anynoise failed{' on this file' if source else ''} ({cause}). Please report it."
    return explained(error, source) or _about(source, unforeseen)


def _about(source: object, text: str) -> str:
    return f"{source}: {text}" if source else text
