"""Call the layers in kernels.c: lay out weights for them, and share rows among threads."""

import ctypes
import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anynoise.rounding import round_up

WIDTH_STEP = 16
CELL = 8

_CACHE_LINE = 64
_TILE = 4
# Smaller bands take longer to hand to a thread than to compute.
_LEAST_PIXELS_A_BAND = 1024

# From a kernel's three taps to its values at 0, ±√½, ±√2 and infinity, scaled to undo the other transforms.
_POINTS = np.array([0, 0.5**0.5, -(0.5**0.5), 2**0.5, -(2**0.5)])
_SCALES = np.prod(_POINTS[:, None] - _POINTS + np.eye(5), axis=1)
TO_POINTS = np.vstack([np.vander(_POINTS, 3, increasing=True) / _SCALES[:, None], [0, 0, 1]])


def aligned(*shape: int) -> np.ndarray:
    """Empty float32 that starts on a cache line, since a vector that straddles two is slow."""
    spare = np.empty(math.prod(shape) + _CACHE_LINE // 4, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE // 4 :][: math.prod(shape)].reshape(shape)


class Matrix(ctypes.Structure):
    """A convolution's weights as (taps, width), with the taps in the order row, column, channel."""

    _fields_ = (
        ("weights", ctypes.c_void_p),
        ("bias", ctypes.c_void_p),
        ("depth", ctypes.c_ssize_t),
        ("width", ctypes.c_ssize_t),
    )

    def __init__(self, kernels: np.ndarray, bias: np.ndarray) -> None:
        width, self.channels, self.side, _ = kernels.shape
        depth = kernels[0].size
        self._memory = aligned(depth + 1, width)
        self._memory[:depth], self._memory[depth] = kernels.transpose(2, 3, 1, 0).reshape(depth, width), bias
        super().__init__(self._memory.ctypes.data, self._memory[depth].ctypes.data, depth, width)

    @classmethod
    def at(cls, weights: int, bias: int, width: int) -> "Matrix":
        """A square one, over memory that the caller keeps."""
        return cls.from_buffer_copy(np.array([weights, bias, width, width], np.uintp).tobytes())


def winograd(kernels: np.ndarray, bias: np.ndarray) -> Matrix:
    """3 × 3 kernels as `block` takes them: at 6 × 6 points, column by column."""
    return Matrix(TO_POINTS @ kernels.swapaxes(2, 3) @ TO_POINTS.T, bias)


@dataclass(frozen=True)
class Call:
    """A layer with its arguments for each band of rows. It can be run again while they hold new values."""

    function: Callable[..., object]
    bands: list[list[object]]
    held: object  # whatever the arguments point to

    def run(self, pool: Executor) -> None:
        others = [pool.submit(self.function, *band) for band in self.bands[1:]]
        self.function(*self.bands[0])
        for other in others:
            other.result()


@dataclass(frozen=True)
class _Scratch:
    """Stands for memory to work in, of which each band has its own."""

    size: int


@dataclass(frozen=True)
class _View:
    """An argument that need not be contiguous."""

    array: np.ndarray


class Layers:
    """Features are contiguous float32 (rows, columns, width), and no `out` may overlap an input."""

    def __init__(
        self, library: ctypes.CDLL, pool: Executor, threads: int, calls: list[Call] | None = None
    ) -> None:
        """Each call that is made is added to `calls`."""
        self._library, self._pool, self._threads, self._calls = library, pool, threads, calls
        self._scratch: dict[tuple[int, _Scratch], np.ndarray] = {}

    def convolve(
        self,
        x: np.ndarray,
        matrix: Matrix,
        stride: int,
        out: np.ndarray,
        relu: bool = False,
        plus: np.ndarray | None = None,
    ) -> np.ndarray:
        """Without padding. `x` may be a view in any layout."""
        rows, columns = ((side - matrix.side) // stride + 1 for side in x.shape[:2])
        assert x.shape[2] == matrix.channels
        assert out.shape == (rows, columns, matrix.width) and (plus is None or plus.shape == out.shape)
        steps = np.array(_steps(x), np.intp)
        taps = steps @ np.indices((matrix.side, matrix.side, matrix.channels), np.intp).reshape(3, -1)
        self._run("convolve", out, _View(x), *(stride * steps[:2]), taps, matrix, relu, plus, out)
        return out

    def block(self, x: np.ndarray, value: Matrix, mix: Matrix, out: np.ndarray) -> np.ndarray:
        assert x.shape == out.shape and x.shape[2] == value.width == value.channels == mix.width == mix.depth
        scratch = self._library.block_scratch(as_c(mix.width))
        self._run("block", x, x, value, mix, _Scratch(scratch), out)
        return out

    def add_enlarged(self, fine: np.ndarray, coarse: np.ndarray, out: np.ndarray) -> np.ndarray:
        """`fine` may be a part of wider rows, or be `out` itself."""
        assert fine.shape == out.shape == (2 * coarse.shape[0], 2 * coarse.shape[1], coarse.shape[2])
        assert _steps(fine)[1:] == (fine.shape[2], 1)
        self._run("add_enlarged", out, _View(fine), _steps(fine)[0], coarse, out)
        return out

    def modulate(self, x: np.ndarray, gain: np.ndarray, shift: np.ndarray) -> None:
        assert x.shape == gain.shape == shift.shape
        self._run("modulate", x, gain, shift, x)

    def modulate_cells(self, x: np.ndarray, changes: np.ndarray) -> None:
        side = len(x) // len(changes)
        assert x.shape == (side * changes.shape[0], side * changes.shape[1], changes.shape[2] // 2)
        self._run("modulate_cells", x, x, changes, side, x)

    def finish(
        self,
        x: np.ndarray,
        heads: Matrix,
        outliers: np.ndarray,
        z: np.ndarray,
        spread: np.ndarray,
        out: np.ndarray,
        copies: int,
    ) -> None:
        """`z` and `out` are (channels, Y, X). They and `spread` may be parts of larger planes."""
        assert copies == 1 or (len(out) == 1 and copies <= 4)
        assert (heads.depth, heads.width, outliers.size) == (x.shape[2], 32, 16)
        assert out.shape[1:] == spread.shape == (2 * x.shape[0], 2 * x.shape[1])
        assert (
            z.shape == out.shape and _steps(z)[2] == _steps(out)[2] == 1 and _steps(spread) == _steps(out)[1:]
        )
        planes = _View(z), *_steps(z)[:2], _View(spread), _View(out), *_steps(out)[:2]
        self._run("finish", x, x, heads, outliers, len(out), copies, *planes)

    # These take (channels, Y, X): an image, or `z`, which has the rim that statistics.h describes.

    def cell_means(self, planes: np.ndarray) -> np.ndarray:
        """Of an image, or of the magnitudes in `z`."""
        means = np.empty((len(planes), *_cells_in(planes)), np.float32)
        self._by_cells("cell_means", planes, planes, planes.shape[1] % CELL != 0, means)
        return means

    def centre(self, image: np.ndarray, means: np.ndarray, z: np.ndarray) -> None:
        assert means.shape == (len(image), *_cells_in(image))
        self._by_cells("centre", image, image, means, z)

    def detail(self, z: np.ndarray) -> np.ndarray:
        sizes = np.empty((2 * len(z) + 2, *_cells_in(z)), np.float32)
        self._by_cells("detail", z, z, sizes)
        return sizes

    def divide(self, spreads: np.ndarray, z: np.ndarray, spread: np.ndarray) -> None:
        assert spreads.shape == (1, *_cells_in(z))
        self._by_cells("divide", z, spreads, z, spread)

    def _by_cells(self, name: str, planes: np.ndarray, *arguments: object) -> None:
        assert (planes.shape[1] % CELL, planes.shape[2] % CELL) in ((0, 0), (2, 3))
        self._in_bands(name, (*_cells_in(planes), len(planes)), *arguments)

    def _run(self, name: str, features: np.ndarray, *arguments: object) -> None:
        assert features.shape[2] % WIDTH_STEP == 0
        self._in_bands(name, features.shape, *arguments)

    def _in_bands(self, name: str, sides: tuple[int, ...], *arguments: object) -> None:
        """Bands start on whole tiles, so that the result is the same for any number of threads."""
        (rows, columns, _), shape = sides, np.array(sides, np.intp)
        count = min(self._threads, rows * columns // _LEAST_PIXELS_A_BAND + 1)
        edges = [*range(0, rows, round_up(math.ceil(rows / count), _TILE)), rows]
        bands = [
            [*band, shape, *(self._for_band(number, value) for value in arguments)]
            for number, band in enumerate(pairwise(edges))
        ]
        call = Call(getattr(self._library, name), [list(map(as_c, band)) for band in bands], bands)
        call.run(self._pool)
        if self._calls is not None:
            self._calls.append(call)

    def _for_band(self, number: int, value: object) -> object:
        if not isinstance(value, _Scratch):
            return value
        if (number, value) not in self._scratch:
            self._scratch[number, value] = aligned(value.size)
        return self._scratch[number, value]


def _steps(view: np.ndarray) -> tuple[int, ...]:
    assert view.dtype == np.float32
    return tuple(stride // view.itemsize for stride in view.strides)


def _cells_in(planes: np.ndarray) -> tuple[int, int]:
    return planes.shape[1] // CELL, planes.shape[2] // CELL


def as_c(value: object) -> object:
    """The caller keeps an array alive."""
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous and value.dtype in (np.float32, np.intp)
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, _View):
        return ctypes.c_void_p(value.array.ctypes.data)
    if isinstance(value, int | np.integer):
        return ctypes.c_ssize_t(int(value))
    return ctypes.byref(value) if isinstance(value, Matrix) else value
