"""Measure a block's noise from what its planes do not have in common.

Planes are float32 (planes, samples, Y, X) throughout the package, with colour as luma and chroma.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anynoise.engine.stacks.resampling import binned, blurred, enlarged, from_cosines, in_cells, to_cosines
from anynoise.noise.filters import CELL, ramp

TINY = np.float32(1e-12)
_GROUP = 32  # planes that are compared with each other
_KNOTS = (0, 0.03, 0.12, 0.3, 0.5, 0.7, 0.85, 0.94, 0.98, 0.995, 1)


@dataclass(frozen=True)
class Noise:
    variances: np.ndarray  # (planes, rows, columns), for each cell
    spectrum: np.ndarray  # (samples, 8, 8): the power of each cosine in a cell, with a mean of 1
    signals: np.ndarray  # rising brightnesses
    curve: np.ndarray  # the variance at those, up to a factor
    finest: float = 1.0  # the variance of `finest_detail`, over that of the pixels
    doubt: float = 0.0  # from 0 to 1: that the scene changes too much for the planes to tell the grain

    def powers(self, shape: tuple[int, ...]) -> np.ndarray:
        """The spectrum, for the cosines of a plane of this shape."""
        rows, columns = (
            (1 - np.abs((np.arange(side) * CELL / side).clip(0, CELL - 1)[:, None] - np.arange(CELL))).clip(0)
            for side in shape[-2:]
        )
        powers = np.exp(rows @ np.log(self.spectrum) @ columns.T)
        return (powers / powers.mean()).astype(np.float32)

    def drawn(self, count: int, shape: tuple[int, ...]) -> np.ndarray:
        """Planes of such noise, with a variance of 1. They are the same in every run."""
        white = np.random.default_rng(0).standard_normal((count, len(self.spectrum), *shape[-2:]), np.float32)
        return from_cosines(white * np.sqrt(self.powers(shape)))

    @cached_property
    def example(self) -> np.ndarray:
        return self.drawn(16, (64, 64))

    @cached_property
    def _fine_spectrum(self) -> np.ndarray:
        return self.powers((32, 32))

    def gain(self, sigma: float) -> np.ndarray:
        """(samples, 1, 1): the variance that a Gaussian blur leaves, over what it leaves of white noise."""
        passed = np.exp(-((np.pi * sigma * np.arange(32) / 32) ** 2), dtype=np.float32)
        passed = np.outer(passed, passed)
        return (self._fine_spectrum * passed).sum((1, 2), keepdims=True) / passed.sum()

    @cached_property
    def pooled(self) -> float:
        """The deviation of 4 × 4 means, over that of the pixels."""
        return float(np.sqrt(np.mean(self.spectrum * _through(np.full(4, 0.25)))))

    def at_pixels(self, variances: np.ndarray, picture: np.ndarray) -> np.ndarray:
        """From cells to the pixels of a picture with little noise, whose brightness tells the detail."""
        detail = np.interp(picture, self.signals, self.curve).astype(np.float32) + TINY
        return detail * enlarged(variances / binned(detail, CELL), CELL, picture.shape)

    def scaled(self, factor: float | np.ndarray) -> "Noise":
        return replace(self, variances=(self.variances * factor).astype(np.float32))

    def with_spectrum(self, spectrum: np.ndarray) -> "Noise":
        """The noise that has this spectrum, and the same finest detail."""
        other = replace(self, spectrum=spectrum / spectrum.mean())
        finest = float(np.square(finest_detail(other.example)).mean())
        return replace(other, finest=finest).scaled(self.finest / finest)

    def with_grain(self, grain: float) -> "Noise":
        return self.with_spectrum(
            self.spectrum[:, -3:, -3:].mean((1, 2), keepdims=True) * _gaussian_spectrum(grain)
        )


def finest_detail(pixels: np.ndarray) -> np.ndarray:
    """The second difference along both axes, at every other pixel. White noise keeps its variance."""
    rows = pixels[..., :-2:2, :] + pixels[..., 2::2, :] - 2 * pixels[..., 1:-1:2, :]
    return (rows[..., :-2:2] + rows[..., 2::2] - 2 * rows[..., 1:-1:2]) / 6


def finest_power(detail: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Its mean square in each cell of planes of this shape."""
    power = binned(np.square(detail).mean(-3), CELL // 2)
    lacking = [(0, -(-side // CELL) - have) for side, have in zip(shape[-2:], power.shape[-2:], strict=True)]
    return np.pad(power, [*[(0, 0)] * (power.ndim - 2), *lacking], "edge")


def measure(planes: np.ndarray, sigma: float, pooled: float) -> Noise:
    """`sigma` and `pooled` are what single planes show. They bound the grain where the scene changes."""
    size = int(np.clip(planes[0].size // 48, 4, _GROUP))
    groups = np.array_split(planes, -(-len(planes) // size))
    powers = np.concatenate([finest_power(_unshared(finest_detail(g)), planes.shape) for g in groups])
    variances, signals, curve = _fitted(powers, binned(planes[:, 0], CELL))
    middle = len(groups) // 2
    first = sum(map(len, groups[:middle]))
    spectrum = _spectrum(groups[middle], variances[first : first + len(groups[middle])])
    total = float(spectrum.mean())
    noise = Noise(variances * total, spectrum / total, signals, curve, 1 / total)

    # A change in the scene shows in the coarser cosines, as grain does.
    white = pooled <= 0.28
    allowed = 1.0 if white else max((4 * sigma * pooled) ** 2 / float(variances.mean() + TINY), 1.0)
    doubt = ramp((4 * noise.pooled) ** 2 * total / allowed, 1.4, 2.0)
    # Where single planes show white noise, they leave little room for any.
    doubt = max(doubt, white * ramp(noise.pooled / max(pooled, 0.25), 1.04, 1.1))
    if not doubt:
        # The finest detail was measured in every plane, and the spectrum in a few.
        return noise.with_spectrum(spectrum) if noise.pooled < 0.4 else noise
    finest = spectrum[:, -3:, -3:].mean((1, 2), keepdims=True)
    bounded = (
        finest * _gaussian_spectrum(0) if white else np.minimum(spectrum, allowed * finest / finest.mean())
    )
    return replace(noise.with_spectrum(spectrum ** (1 - doubt) * bounded**doubt), doubt=doubt)


def _unshared(detail: np.ndarray) -> np.ndarray:
    """What the other planes cannot predict of each, scaled to be as strong as its own noise."""
    flat = detail.reshape(len(detail), -1).astype(float)
    count, samples = flat.shape
    products = flat @ flat.T / samples
    inverse = np.linalg.inv(products + np.diag(1e-9 * products.diagonal() + TINY))
    precisions = np.sqrt(inverse.diagonal())
    # The prediction brings the others' noise along, in a share that the common components tell.
    strengths, vectors = np.linalg.eigh(products * np.outer(precisions, precisions))
    floor = strengths[(count - 1) // 2]
    common = strengths > 1.2 * floor * (1 + np.sqrt(count / samples)) ** 2
    own = (1 - np.square(vectors[:, common]) @ (1 - floor / strengths[common])).clip(0.4)
    factors = np.sqrt(own * samples / (samples - count + 1)) / inverse.diagonal()
    return ((factors[:, None] * inverse) @ flat).astype(np.float32).reshape(detail.shape)


def _fitted(powers: np.ndarray, brightness: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Smooth variances for noisy ones: a curve of the brightness, times factors for plane and place."""
    count, rows, columns = powers.shape
    signals = np.unique(np.quantile(brightness.ravel()[:: (brightness.size // 50_000) | 1], _KNOTS))
    place = np.interp(brightness, signals, np.arange(len(signals)))
    lower = place.astype(int).ravel()
    upper_share = place.ravel() - lower

    def by_knot(values: np.ndarray) -> np.ndarray:
        below, above = (
            np.bincount(lower, values.ravel() * share, len(signals))
            for share in (1 - upper_share, upper_share)
        )
        return below + np.r_[0, above[:-1]]

    of_plane, of_place = powers.mean((1, 2), keepdims=True) + TINY, np.ones((rows, columns), np.float32)
    counted, reach = powers, max(0.7, (12 / count) ** 0.5 * 1.5)
    for _ in range(3):
        factors = np.broadcast_to(of_plane * of_place, powers.shape)
        # A knot that few cells have leans on the rest.
        some = 2 * factors.mean()
        curve = (by_knot(counted) + some * counted.mean() / factors.mean() / 10) / (
            by_knot(factors) + some / 10
        )
        of_signal = np.interp(brightness, signals, curve).astype(np.float32) + TINY
        of_plane = counted.sum((1, 2), keepdims=True) / (of_signal * of_place).sum((1, 2), keepdims=True)
        of_plane = _steadied(of_plane + TINY, 0.2 / (rows * columns))
        of_place = blurred(counted.sum(0), reach) / blurred((of_plane * of_signal).sum(0), reach) + TINY
        variances = of_plane * of_signal * of_place
        # An edge that moves, or an event, is not noise.
        counted = np.minimum(powers, 3.5 * variances)
    return variances.astype(np.float32), signals, curve


def _steadied(values: np.ndarray, error: float) -> np.ndarray:
    """Drawn towards their mean, as far as an `error` in the logarithm's variance explains their scatter."""
    logarithms = np.log(values)
    middle = logarithms.mean()
    return np.exp(middle + (logarithms - middle) * max(0, 1 - 1.3 * error / (logarithms.var() + TINY)))


def _spectrum(planes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """From the mixtures of the planes that hold least of the scene, as a multiple of the `variances`."""
    cells = in_cells(planes, CELL)
    rows, columns = cells.shape[2:4]
    variances = variances[:, :rows, :columns]
    levels, places = variances.mean((1, 2)) + TINY, variances.mean(0)
    weights = 1 / np.sqrt(places + 0.1 * places.mean() + TINY)
    chosen = slice(None, None, (rows * columns // 600) | 1)
    cells = (cells * weights[..., None, None]).reshape(*planes.shape[:2], -1, CELL, CELL)[:, :, chosen]
    cells = to_cosines(cells / np.sqrt(levels)[:, None, None, None, None]).astype(float)
    powers = []
    # Mixtures that were chosen on the same cells would be those whose noise happens to be least.
    for one, other in ((cells[:, :, ::2], cells[:, :, 1::2]), (cells[:, :, 1::2], cells[:, :, ::2])):
        flat = one.reshape(len(one), -1)
        quietest = np.linalg.eigh(flat @ flat.T)[1][:, : len(one) // 2]
        powers.append(np.square(np.tensordot(quietest.T, other, 1)).mean((0, 2)))
    expected = (places * weights**2).ravel()[chosen].mean() / levels.mean() + TINY
    spectrum = np.mean(powers, 0) / expected + TINY
    error = 3 / (len(cells) // 2 * cells.shape[2])
    steadied = np.array([_steadied(sample, error) for sample in spectrum])
    return np.maximum(steadied, 1e-5 * steadied.max()).astype(np.float32)


def _through(taps: np.ndarray) -> np.ndarray:
    """The power that a filter along both axes passes of each cosine in a cell."""
    waves = from_cosines(np.eye(CELL, dtype=np.float32)[:, None, :])[:, 0]
    passed = np.array([np.square(np.convolve(wave, taps, "valid")).mean() for wave in waves]) * CELL
    passed *= CELL * np.square(taps).sum() / passed.sum()
    return np.outer(passed, passed)


def _gaussian_spectrum(grain: float) -> np.ndarray:
    line = np.exp(-((np.pi * grain * np.arange(CELL) / CELL) ** 2), dtype=np.float32)
    return np.maximum(np.outer(line, line), 1e-4)
