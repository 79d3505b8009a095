"""Time the compiled layers beside ONNX Runtime, once for each model on each kind of processor.

The two round differently, so the winner is stored, and later runs and other workers give the same pixels.
"""

import hashlib
import platform
import time
from collections.abc import Callable

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from anynoise._version import __version__

Runner = Callable[[], object]

_ROUNDS = 3
# A timing's small tile flatters the graph, whose features then stay in the cache.
_MARGIN = 1.2


def graph_is_faster(layers: Runner, graph: Runner, contest: str) -> bool:
    """`contest` names the model and ONNX Runtime. Where no winner can be stored, the layers stand."""
    vectors = np.show_config("dicts").get("SIMD Extensions")
    key = hashlib.sha256(ascii((contest, __version__, platform.machine(), vectors)).encode()).hexdigest()
    stored = user_cache_path("anynoise", appauthor=False) / "runners" / key[:16]
    try:
        if not (stored.is_file() and stored.stat().st_size):
            stored.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(stored.with_suffix(".lock")):
                if not (stored.is_file() and stored.stat().st_size):
                    stored.write_bytes(_winner(layers, graph))
        return stored.read_bytes() == b"graph"
    except (OSError, NotImplementedError):  # Some network file systems have no locks.
        return False


def _winner(layers: Runner, graph: Runner) -> bytes:
    """By each one's best round, taken in turns, since other work only ever adds time."""
    ours, theirs = np.min([(_seconds(layers), _seconds(graph)) for _ in range(_ROUNDS)], axis=0)
    return b"graph" if ours > _MARGIN * theirs else b"layers"


def _seconds(run: Runner) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start
