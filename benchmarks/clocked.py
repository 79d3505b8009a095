"""The `anynoise` command, which then prints the seconds that it spent inside the network."""

import sys
import time

from anynoise.cli import main
from anynoise.models.onnx_runner import onnxruntime

_run = onnxruntime.InferenceSession.run
_seconds: list[float] = []


def _clocked_run(*arguments: object) -> object:
    start = time.perf_counter()
    result = _run(*arguments)
    _seconds.append(time.perf_counter() - start)
    return result


if __name__ == "__main__":
    onnxruntime.InferenceSession.run = _clocked_run
    status = main()
    print(sum(_seconds))
    sys.exit(status)
