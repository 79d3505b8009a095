"""Find the builds of kernels.c that this processor can run."""

import ctypes
from functools import cache
from pathlib import Path

import numpy as np

from anynoise.notes import note

FOLDER = Path(__file__).parent
# hatch_build.py makes them. The keys are the floats in a vector.
_BUILDS = {16: "avx512", 8: "avx2", 4: "generic"}


@cache
def libraries() -> dict[str, ctypes.CDLL]:
    """The fastest first. The pure wheel has none, nor has a source tree that was never installed."""
    if not any(FOLDER.glob("kernels-*")):
        return {}
    try:
        widest = np.ctypeslib.load_library("kernels-generic", FOLDER).widest_lanes()
        names = (name for lanes, name in _BUILDS.items() if lanes <= widest)
        return {name: np.ctypeslib.load_library(f"kernels-{name}", FOLDER) for name in names}
    except OSError as error:
        note(f"The compiled layers cannot be loaded ({error}), so ONNX Runtime runs, which is slower.")
        return {}
