"""Run a model file's list of operations on the compiled layers. docs/models.md describes each."""

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property, partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from anynoise.models.native.inputs import for_grey, normalise
from anynoise.models.native.kernels import CELL, WIDTH_STEP, Call, Layers, Matrix, aligned, winograd
from anynoise.models.native.rims import Cells, Operation, cut, in_cells, needed_rims, pixel_sides, widened
from anynoise.threads import workers

Weights = Mapping[str, np.ndarray]

# Up to this size, working out the calls takes a fair share of the time that they run for.
_MOST_PIXELS_REPEATED = 256**2


@dataclass
class _Memory:
    """It is kept from tile to tile, since fresh pages cost as much as a layer does."""

    buffers: dict[object, np.ndarray] = field(default_factory=dict)
    # The layers' calls on those buffers for the last tile, if it was small, and what they depend on.
    calls: list[Call] = field(default_factory=list)
    made_for: object = None

    def held(self, key: object, *shape: int) -> np.ndarray:
        count = math.prod(shape)
        if len(self.buffers.get(key, ())) < count:
            self.buffers.pop(key, None)
            self.buffers[key] = aligned(count)
        return self.buffers[key][:count].reshape(shape)

    def copy_of(self, key: object, values: np.ndarray) -> np.ndarray:
        held = self.held(key, *values.shape)
        held[:] = values
        return held


class _Tile:
    """One tile's way through the operations. Features are (rows, columns, width), and None is all zeros."""

    def __init__(self, layers: Layers, memory: _Memory, spread: np.ndarray, noise: np.ndarray) -> None:
        self.layers, self._memory, self.spread, self.noise = layers, memory, spread, noise
        self.values: dict[str, np.ndarray | None] = {}
        self.whole: Cells = slice(0, spread.shape[0] // CELL), slice(0, spread.shape[1] // CELL)
        self.covered: dict[str, Cells] = {}  # by each value
        self.cells = self.whole  # that the present operation runs on

    def spare(self, rows: int, columns: int, width: int) -> np.ndarray:
        """The first of this scale's buffers that holds no value."""
        live = [value for value in self.values.values() if value is not None]
        key = CELL * (self.cells[0].stop - self.cells[0].start) // rows, 0
        while any(np.may_share_memory(value, self._memory.buffers.get(key, ())) for value in live):
            key = key[0], key[1] + 1
        return self._memory.held(key, rows, columns, width)

    def part_of(self, name: str, side: int) -> np.ndarray | None:
        value = self.values[name]
        return None if value is None else cut(value, self.covered[name], self.cells, side)

    def contiguous(self, x: np.ndarray) -> np.ndarray:
        if x.flags.c_contiguous:
            return x
        copy = self.spare(*x.shape)
        copy[:] = x
        return copy

    def finish(self, x: np.ndarray, heads: Matrix, slopes: np.ndarray, z: np.ndarray, copies: int) -> None:
        spread, noise = (
            cut(planes, self.whole, self.cells, 1) for planes in (self.spread, self.noise.transpose(1, 2, 0))
        )
        z, noise = z[1:-1, 1:-1].transpose(2, 0, 1), noise.transpose(2, 0, 1)
        self.layers.finish(x, heads, slopes, z, spread, noise, copies)


def _convolve(weights: Weights, layer: str, stride: int = 1, relu: bool = False) -> Callable[..., Any]:
    kernels, bias = weights[f"{layer}.weight"], weights.get(f"{layer}.bias")
    matrix = Matrix(kernels, np.zeros(len(kernels)) if bias is None else bias)

    def run(tile: _Tile, x: np.ndarray | None, plus: np.ndarray | None = None) -> np.ndarray | None:
        if x is None:  # Layers that follow from being told nothing have no bias.
            return None
        out = tile.spare(*((side - matrix.side) // stride + 1 for side in x.shape[:2]), matrix.width)  # type: ignore[call-arg]
        return tile.layers.convolve(
            x, matrix, stride, out, relu, None if plus is None else np.ascontiguousarray(plus)
        )

    return run


def _block(weights: Weights, layer: str) -> Callable[..., Any]:
    value, mix = winograd(*_pair(weights, f"{layer}.value")), Matrix(*_pair(weights, f"{layer}.mix"))
    return lambda tile, x: tile.layers.block(x, value, mix, tile.spare(*x.shape))


def _finish(weights: Weights, estimate: str, gate: str, outliers: str, gain: float) -> Callable[..., Any]:
    pairs = zip(_pair(weights, estimate), _pair(weights, gate), strict=True)
    heads = Matrix(*(np.concatenate([_widened(part) for part in parts]) for parts in pairs))
    slopes = _widened(gain * weights[outliers])
    channels = len(weights[outliers]) // 4

    def run(tile: _Tile, x: np.ndarray, z: np.ndarray) -> None:
        tile.finish(x, heads, slopes, z, channels // len(tile.noise))

    return run


def _add_enlarged(weights: Weights) -> Callable[..., Any]:
    def run(tile: _Tile, fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        out = fine if fine.flags.c_contiguous else tile.spare(*fine.shape)
        return tile.layers.add_enlarged(fine, np.ascontiguousarray(coarse), out)

    return run


def _in_place(layer: Callable[..., None], weights: Weights) -> Callable[..., Any]:
    def run(tile: _Tile, x: np.ndarray, *others: np.ndarray | None) -> np.ndarray:
        x = tile.contiguous(x)
        if all(other is not None for other in others):
            layer(tile.layers, x, *map(np.ascontiguousarray, others))
        return x

    return run


# Each takes the weights and the operation's options, and gives a function of the tile and the inputs.
IN_PLACE = ("add_enlarged", "modulate", "modulate_cells")
# These would need a copy of a part, which costs more than it saves.
_UNCUT = ("block", "finish")
_OPERATIONS: dict[str, Callable[..., Callable[..., Any]]] = {
    "convolve": _convolve,
    "block": _block,
    "finish": _finish,
    "add_enlarged": _add_enlarged,
    "modulate": partial(_in_place, Layers.modulate),
    "modulate_cells": partial(_in_place, Layers.modulate_cells),
}


class Program:
    def __init__(self, operations: Sequence[Operation], weights: Weights, library: ctypes.CDLL) -> None:
        self._operations, self._weights, self._library = operations, weights, library
        self._idle: SimpleQueue[_Memory] = SimpleQueue()
        self._steps = [
            (_OPERATIONS[step["do"]](weights, **step.get("options", {})), step["from"], step["to"])
            for step in operations
        ]
        self._sides, self._rims = pixel_sides(operations), needed_rims(operations)
        self._last_use = {name: index for index, step in enumerate(operations) for name in step["from"]}

    @cached_property
    def grey(self) -> "Program":
        """For one channel: the mean of what this finds in equal ones, without repeating their work."""
        weights = dict(self._weights)
        reading = {step["from"][0]: step["options"] for step in self._operations if step["do"] == "convolve"}
        keys = {name: f"{reading[name]['layer']}.weight" for name in ("z", "surveyed")}
        for name, key in keys.items():
            weights[key] = for_grey(weights[key], name, self._weights[keys["z"]].shape[1])
        grey = Program(self._operations, weights, self._library)
        grey._idle = self._idle
        return grey

    def find_noise(
        self,
        tiles: np.ndarray,
        threads: int,
        told: np.ndarray | None = None,
        wanted: tuple[slice, slice] | None = None,
    ) -> np.ndarray:
        """Outside the `wanted` rows and columns, the noise may be wrong or 0."""
        try:
            memory = self._idle.get_nowait()
        except Empty:
            memory = _Memory()
        cells = wanted and in_cells(wanted)
        noise = np.zeros(tiles.shape, np.float32)
        with workers(threads) as pool:
            for index, image in enumerate(np.ascontiguousarray(tiles)):
                figures = None if told is None else told[index % len(told)]
                self._find(image, figures, cells, noise[index], memory, pool, threads)
        self._idle.put(memory)
        return noise

    def _find(
        self,
        image: np.ndarray,
        told: np.ndarray | None,
        wanted: Cells | None,
        noise: np.ndarray,
        memory: _Memory,
        pool: Executor,
        threads: int,
    ) -> None:
        channels, rows, columns = image.shape
        if memory.made_for != (kind := (image.shape, told is None, threads)):
            memory.made_for, memory.calls = kind, []
        z, spread = memory.held("z", channels, rows + 2, columns + 3), memory.held("spread", rows, columns)
        layers = Layers(self._library, pool, threads)
        figures = dict(zip(("surveyed", "told"), normalise(image, told, layers, z, spread), strict=True))
        if rows * columns > _MOST_PIXELS_REPEATED:
            return self._run(_Tile(layers, memory, spread, noise), wanted, z=z[..., :-1], **figures)

        held = {name: None if some is None else memory.copy_of(name, some) for name, some in figures.items()}
        out = memory.held("noise", *noise.shape)
        for call in memory.calls:
            call.run(pool)
        if not memory.calls:
            layers = Layers(self._library, pool, threads, memory.calls)
            self._run(_Tile(layers, memory, spread, out), None, z=z[..., :-1], **held)
        noise[:] = out

    def _run(self, tile: _Tile, wanted: Cells | None, **planes: np.ndarray | None) -> None:
        for name, value in planes.items():
            tile.values[name] = None if value is None else value.transpose(1, 2, 0)
            tile.covered[name] = tile.whole
        for index, (run, inputs, output) in enumerate(self._steps):
            if self._operations[index]["do"] in _UNCUT:
                tile.cells = tile.covered[inputs[0]]
            else:
                tile.cells = widened(wanted or tile.whole, self._rims[output], tile.whole)
            parts = (tile.part_of(name, self._sides[name]) for name in inputs)
            tile.values[output], tile.covered[output] = run(tile, *parts), tile.cells
            for name in inputs:
                if self._last_use[name] == index:
                    tile.values.pop(name, None)


def _pair(weights: Weights, layer: str) -> tuple[np.ndarray, np.ndarray]:
    return weights[f"{layer}.weight"], weights[f"{layer}.bias"]


def _widened(weights: np.ndarray) -> np.ndarray:
    """A head's outputs, four for each channel, and zeros up to a whole vector."""
    return np.pad(weights, [(0, WIDTH_STEP - len(weights)), *[(0, 0)] * (weights.ndim - 1)])
