"""A pool of threads that an error or an interruption does not have to wait out."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any


class _Pool(ThreadPoolExecutor):
    """Work runs in the context that submitted it, so that its notes reach the same listener."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(copy_context().run, work, *arguments, **keywords)


@contextmanager
def workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """On leaving, work that has begun is finished and the rest is dropped."""
    pool = _Pool(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
