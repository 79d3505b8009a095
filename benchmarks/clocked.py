"""The `anynoise` command, which then prints the seconds in which the network was running."""

import math
import sys
import time

from anynoise.cli import main
from anynoise.models.onnx_runner import OnnxModel

_run = OnnxModel.find_noise
_spans: list[tuple[float, float]] = []


def _clocked_run(*arguments: object, **named: object) -> object:
    start = time.perf_counter()
    result = _run(*arguments, **named)
    _spans.append((start, time.perf_counter()))
    return result


def covered(spans: list[tuple[float, float]]) -> float:
    """Runs overlap, and a moment counts once."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


if __name__ == "__main__":
    OnnxModel.find_noise = _clocked_run
    status = main()
    print(covered(_spans))
    sys.exit(status)
