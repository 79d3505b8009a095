"""The forward pass of nn/unet.py, on the compiled layers."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from queue import Empty, SimpleQueue

import numpy as np

from anynoise.models.native.kernels import WIDTH_STEP, Layers, Matrix, aligned, winograd
from anynoise.threads import workers

# As in nn/unet.py, which needs torch.
_OUTLIER_GAIN = 30


class _Buffers:
    """Memory that is kept from tile to tile, since fresh pages cost as much as a layer does."""

    def __init__(self) -> None:
        self._held: dict[object, np.ndarray] = {}

    def get(self, key: object, *shape: int) -> np.ndarray:
        count = math.prod(shape)
        if len(self._held.get(key, ())) < count:
            self._held.pop(key, None)
            self._held[key] = aligned(count)
        return self._held[key][:count].reshape(shape)

    def spare(self, level: int, beside: np.ndarray, width: int) -> np.ndarray:
        """Of a level's two buffers, the one that does not hold `beside`."""
        taken = np.may_share_memory(beside, self._held.get((level, False), ()))
        return self.get((level, taken), *beside.shape[:2], width)


class CompiledUNet:
    def __init__(
        self, weights: Mapping[str, np.ndarray], depths: Sequence[int], library: ctypes.CDLL
    ) -> None:
        def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
            return weights[f"{name}.weight"], weights[f"{name}.bias"]

        def block(name: str) -> tuple[Matrix, Matrix]:
            return winograd(*pair(f"{name}.value")), Matrix(*pair(f"{name}.mix"))

        self._library = library
        self._idle: SimpleQueue[_Buffers] = SimpleQueue()
        self._shrink = [Matrix(*pair(name)) for name in ("stem", "down.0", "down.1")]
        self._up = [Matrix(*pair(f"up.{level}.0")) for level in (0, 1)]
        self._context = [Matrix(*pair(f"context.{name}")) for name in ("read.0", "read.2", "gain", "shift")]
        self._stages = [
            [block(f"stages.{stage}.{index}") for index in range(depth)] for stage, depth in enumerate(depths)
        ]
        heads = zip(pair("head_estimate"), pair("head_gate"), strict=True)
        self._heads = Matrix(*(np.concatenate([_widened(part) for part in parts]) for parts in heads))
        self._outliers = _widened(_OUTLIER_GAIN * weights["head_outliers"])

    def find_noise(
        self, z: np.ndarray, figures: np.ndarray, spread: np.ndarray, *, threads: int
    ) -> np.ndarray:
        """From a batch of normalised tiles, their context's figures and their spreads."""
        try:
            buffers = self._idle.get_nowait()
        except Empty:
            buffers = _Buffers()
        noise = np.empty_like(z)
        with workers(threads) as pool:
            layers = Layers(self._library, pool, threads)
            for index, tile in enumerate(z):
                x = self._features(tile, figures[index], layers, buffers)
                layers.finish(x, self._heads, self._outliers, tile, spread[index].squeeze(0), noise[index])
        self._idle.put(buffers)
        return noise

    def _features(self, z: np.ndarray, figures: np.ndarray, layers: Layers, buffers: _Buffers) -> np.ndarray:
        stages, skips = iter(self._stages), []

        def stage(x: np.ndarray, level: int) -> np.ndarray:
            for value, mix in next(stages):
                x = layers.block(x, value, mix, buffers.spare(level, x, mix.width))
            return x

        x, shape = np.pad(z, [(0, 0), (1, 1), (1, 1)]).transpose(1, 2, 0), z.shape[1:]
        for level, shrink in enumerate(self._shrink):
            shape = shape[0] // 2, shape[1] // 2
            x = layers.convolve(x, shrink, 2, buffers.get((level, False), *shape, shrink.width))
            if level == len(self._up):
                self._modulate(x, figures, layers, buffers)
            x = stage(x, level)
            skips.append(x)
        for level, up in zip((1, 0), self._up, strict=True):
            coarse = layers.convolve(x, up, 1, buffers.spare(level + 1, x, up.width))
            layers.add_enlarged(coarse, skips[level])
            x = stage(skips[level], level)
        return x

    def _modulate(self, x: np.ndarray, figures: np.ndarray, layers: Layers, buffers: _Buffers) -> None:
        def through(matrix: Matrix, seen: np.ndarray, key: str, relu: bool = False) -> np.ndarray:
            return layers.convolve(seen, matrix, 1, buffers.get(key, *x.shape[:2], matrix.width), relu)

        first, second, gain, shift = self._context
        hidden = through(first, figures.transpose(1, 2, 0), "hidden", relu=True)
        seen = through(second, hidden, "seen", relu=True)
        layers.modulate(x, through(gain, seen, "hidden"), through(shift, seen, "shift"))


def _widened(weights: np.ndarray) -> np.ndarray:
    """A head's 12 outputs, and zeros up to a whole vector."""
    return np.pad(weights, [(0, WIDTH_STEP - len(weights)), *[(0, 0)] * (weights.ndim - 1)])
