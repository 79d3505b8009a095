"""Run a model file's list of operations on the compiled layers. docs/models.md describes each."""

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from anynoise.models.native.inputs import normalise
from anynoise.models.native.kernels import WIDTH_STEP, Layers, Matrix, aligned, winograd
from anynoise.threads import workers

Operation = dict[str, Any]
Weights = Mapping[str, np.ndarray]


class _Tile:
    """One tile's way through the operations. Features are (rows, columns, width), and None is all zeros.

    `memory` is kept from tile to tile, since fresh pages cost as much as a layer does.
    """

    def __init__(self, layers: Layers, memory: dict[object, np.ndarray], noise: np.ndarray) -> None:
        self.layers, self._memory, self.noise = layers, memory, noise
        self.values: dict[str, np.ndarray | None] = {}
        self.spread = self.held("spread", *noise.shape[1:])

    def held(self, key: object, *shape: int) -> np.ndarray:
        count = math.prod(shape)
        if len(self._memory.get(key, ())) < count:
            self._memory.pop(key, None)
            self._memory[key] = aligned(count)
        return self._memory[key][:count].reshape(shape)

    def spare(self, rows: int, columns: int, width: int) -> np.ndarray:
        """The first of this scale's buffers that holds no value."""
        live, key = (
            [value for value in self.values.values() if value is not None],
            (len(self.spread) // rows, 0),
        )
        while any(np.may_share_memory(value, self._memory.get(key, ())) for value in live):
            key = key[0], key[1] + 1
        return self.held(key, rows, columns, width)


def _convolve(weights: Weights, layer: str, stride: int = 1, relu: bool = False) -> Callable[..., Any]:
    kernels, bias = weights[f"{layer}.weight"], weights.get(f"{layer}.bias")
    matrix = Matrix(kernels, np.zeros(len(kernels)) if bias is None else bias)

    def run(tile: _Tile, x: np.ndarray | None, plus: np.ndarray | None = None) -> np.ndarray | None:
        if x is None:  # Layers that follow from being told nothing have no bias.
            return None
        out = tile.spare(*((side - matrix.side) // stride + 1 for side in x.shape[:2]), matrix.width)  # type: ignore[call-arg]
        return tile.layers.convolve(x, matrix, stride, out, relu, plus)

    return run


def _block(weights: Weights, layer: str) -> Callable[..., Any]:
    value, mix = winograd(*_pair(weights, f"{layer}.value")), Matrix(*_pair(weights, f"{layer}.mix"))
    return lambda tile, x: tile.layers.block(x, value, mix, tile.spare(*x.shape))


def _finish(weights: Weights, estimate: str, gate: str, outliers: str, gain: float) -> Callable[..., Any]:
    pairs = zip(_pair(weights, estimate), _pair(weights, gate), strict=True)
    heads = Matrix(*(np.concatenate([_widened(part) for part in parts]) for parts in pairs))
    slopes = _widened(gain * weights[outliers])
    return lambda tile, x, z: tile.layers.finish(x, heads, slopes, z, tile.spread, tile.noise)


def _in_place(layer: Callable[..., None], weights: Weights) -> Callable[..., Any]:
    def run(tile: _Tile, x: np.ndarray, *others: np.ndarray | None) -> np.ndarray:
        if all(other is not None for other in others):
            layer(tile.layers, x, *others)
        return x

    return run


# Each takes the weights and the operation's options, and gives a function of the tile and the inputs.
IN_PLACE = ("add_enlarged", "modulate", "modulate_cells")
_OPERATIONS: dict[str, Callable[..., Callable[..., Any]]] = {
    "convolve": _convolve,
    "block": _block,
    "finish": _finish,
    **{name: partial(_in_place, getattr(Layers, name)) for name in IN_PLACE},
}


class Program:
    def __init__(self, operations: Sequence[Operation], weights: Weights, library: ctypes.CDLL) -> None:
        self._library = library
        self._idle: SimpleQueue[dict[object, np.ndarray]] = SimpleQueue()
        self._steps = [
            (_OPERATIONS[step["do"]](weights, **step.get("options", {})), step["from"], step["to"])
            for step in operations
        ]
        self._last_use = {name: index for index, step in enumerate(operations) for name in step["from"]}

    def find_noise(self, tiles: np.ndarray, threads: int, told: np.ndarray | None = None) -> np.ndarray:
        try:
            memory = self._idle.get_nowait()
        except Empty:
            memory = {}
        noise = np.empty(tiles.shape, np.float32)
        with workers(threads) as pool:
            for index, image in enumerate(np.ascontiguousarray(tiles)):
                tile = _Tile(Layers(self._library, pool, threads), memory, noise[index])
                self._run(tile, image, None if told is None else told[index % len(told)])
        self._idle.put(memory)
        return noise

    def _run(self, tile: _Tile, image: np.ndarray, told: np.ndarray | None) -> None:
        channels, rows, columns = image.shape
        z = tile.held("z", channels, rows + 2, columns + 3)
        planes = z[..., :-1], *normalise(image, told, tile.layers, z, tile.spread)
        for name, value in zip(("z", "surveyed", "told"), planes, strict=True):
            tile.values[name] = None if value is None else value.transpose(1, 2, 0)
        for index, (run, inputs, output) in enumerate(self._steps):
            tile.values[output] = run(tile, *(tile.values[name] for name in inputs))
            for name in inputs:
                if self._last_use[name] == index:
                    tile.values.pop(name, None)


def _pair(weights: Weights, layer: str) -> tuple[np.ndarray, np.ndarray]:
    return weights[f"{layer}.weight"], weights[f"{layer}.bias"]


def _widened(weights: np.ndarray) -> np.ndarray:
    """A head's outputs, four for each channel, and zeros up to a whole vector."""
    return np.pad(weights, [(0, WIDTH_STEP - len(weights)), *[(0, 0)] * (weights.ndim - 1)])
