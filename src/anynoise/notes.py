"""The one route for what a user should know of work that was done."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from anynoise.errors import AnynoiseWarning

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def note(text: str) -> None:
    """Tell whoever is listening. With nobody, as in a Dask task, it is a warning."""
    if listener := _listener.get():
        listener(text)
    else:
        warnings.warn(text, AnynoiseWarning, stacklevel=2)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    """Take the notes of this block, and of the threads that it starts with `threads.workers`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def passed_on(prefix: str = "") -> Iterator[None]:
    """For a public function: give each note once as the block ends, and warn at the line that called it."""
    texts: dict[str, None] = {}
    with listening(texts.setdefault):
        yield
    for text in texts:
        if listener := _listener.get():
            listener(prefix + text)
        else:
            warnings.warn(prefix + text, AnynoiseWarning, stacklevel=4)
