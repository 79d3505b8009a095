"""Find the builds of kernels.c that this processor can run."""

import ctypes
from functools import cache
from pathlib import Path

import numpy as np

# hatch_build.py makes them. The keys are the floats in a vector.
_BUILDS = {16: "avx512", 8: "avx2", 4: "generic"}


@cache
def libraries() -> dict[str, ctypes.CDLL]:
    """The fastest first. A source tree that was never installed has none."""
    folder = Path(__file__).parent
    if not any(folder.glob("kernels-*")):
        return {}
    widest = np.ctypeslib.load_library("kernels-generic", folder).widest_lanes()
    names = (name for lanes, name in _BUILDS.items() if lanes <= widest)
    return {name: np.ctypeslib.load_library(f"kernels-{name}", folder) for name in names}
