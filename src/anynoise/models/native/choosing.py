"""Whether the compiled layers run a model file, and if not, why."""

from collections.abc import Callable

import numpy as np

from anynoise.models.info import WEIGHT_PREFIX, ModelInfo
from anynoise.models.native import format_1
from anynoise.models.native.graph import read_weights
from anynoise.models.native.kernels import CELL
from anynoise.models.native.libraries import libraries
from anynoise.models.native.program import Program
from anynoise.notes import note

RunGraph = Callable[[np.ndarray, np.ndarray | None], np.ndarray]

# benchmarks/layers.py shows that these beat ONNX Runtime with the same vectors. Any other build is timed.
KNOWN_FASTER = ("avx512", "avx2")


def choose_runner(
    data: bytes, info: ModelInfo, run_graph: RunGraph, is_outrun: Callable[[Program], bool]
) -> tuple[Program | None, str]:
    """The model on the compiled layers, if they give what its graph does; and the runner, in words."""
    operations = info.layers.get("operations") if info.layers else format_1.operations_of(info)
    if not operations:
        return None, f"ONNX Runtime ({info.layers.get('refused', 'the compiled layers lack this network')})"
    if not libraries():
        return None, "ONNX Runtime (the compiled layers are not installed, or cannot be loaded)"
    build, library = next(iter(libraries().items()))
    tiles, told = trial(info, 24, 32)
    try:
        program = Program(operations, read_weights(data, f"{WEIGHT_PREFIX}backbone."), library)
        agrees = np.allclose(program.find_noise(tiles, 1, told), run_graph(tiles, told), atol=1e-4)
    except (KeyError, TypeError, ValueError, AssertionError):  # Another tool renamed or reshaped something.
        agrees = False
    if not agrees:
        note(f"The model {info.name} runs on ONNX Runtime, which is slower: its graph has been changed.")
        return None, "ONNX Runtime (the graph differs from the list of operations)"
    if build not in KNOWN_FASTER and is_outrun(program):
        return None, "ONNX Runtime (it is faster than the compiled layers on this processor)"
    return program, f"compiled layers ({build})"


def trial(info: ModelInfo, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray | None]:
    """A tile, and what the model is told of it."""
    random, cells = np.random.default_rng(0), (rows // CELL, columns // CELL)
    tiles = random.random((1, info.channels, rows, columns), np.float32)
    figures = np.concatenate([random.uniform(0.05, 0.3, (1, 2, *cells)), np.ones((1, 1, *cells))], 1)
    return tiles, figures.astype(np.float32) if info.told else None
