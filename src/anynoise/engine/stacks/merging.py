"""Merge a plane with neighbours that are lined up with it, as far as they agree: by place, and by scale."""

import numpy as np

from anynoise.engine.stacks import events
from anynoise.engine.stacks.measuring import TINY, Noise
from anynoise.engine.stacks.removing import Picture
from anynoise.engine.stacks.resampling import binned, blurred, enlarged, in_cells
from anynoise.noise.filters import CELL

_BANDS = 3
_WINDOW = 0.75  # in cells
# The network will remove most of the noise that is left, but cannot bring back what merging took.
_WORTH = 0.2
# For each band, over the noise: how far guides differ by their errors alone, and what more is worth keeping.
_GUIDES_ERROR, _GUIDES_WORTH = (0.05, 0.3, 1.0), (0.05, 0.1, 0.2)


class Merger:
    def __init__(self, noise: Noise) -> None:
        self._noise = noise
        bands = _bands(noise.example)
        powers = np.array([np.square(band).mean((0, 2, 3)) for band in bands])
        self._evening = 1 / np.sqrt(powers + 0.02 * powers.mean(1, keepdims=True))
        self._evening /= np.sqrt((powers * self._evening**2).sum(1, keepdims=True))
        self._samples = []  # that are independent, in a window
        for level, (band, evening) in enumerate(zip(bands, self._evening, strict=True)):
            energies = binned(np.square(band * evening[:, None, None]).sum(1), CELL >> level)
            self._samples.append(2 / energies.var() * 4 * np.pi * _WINDOW**2)
        alone = [_joined([other * (other is band) for other in bands]) for band in bands]
        # Each band's part in the variance of the pixels, and in that of 4 × 4 means.
        parts = np.array(
            [[(binned(a, n) * binned(noise.example, n)).mean() for a in alone] for n in (1, 4)]
        ).clip(0)
        self._parts = parts / parts.sum(1, keepdims=True)

    def merged(self, planes: np.ndarray, variances: np.ndarray, guides: np.ndarray | None = None) -> Picture:
        """The first plane is the one to denoise.

        `guides` are the planes, each denoised alone. They show differences that are too faint in the noise.
        """
        variances = variances + 1e-3 * variances.mean() + TINY
        bands, left = _bands(planes[1:] - planes[0]), []
        guiding = [None] * _BANDS if guides is None else _bands(guides[1:] - guides[0])
        for level, (band, guide) in enumerate(zip(bands, guiding, strict=True)):
            weights = self._weights(band, guide, variances, level)
            left.append((np.square(weights) * variances).sum(0))
            bands[level] = np.einsum("kyx,ksyx->syx", enlarged(weights[1:], CELL >> level, band.shape), band)
        change = _joined(bands)
        lost, shares = events.standing_out(-change[None], variances[:1], self._noise)
        fine, coarse = np.tensordot(self._parts, np.array(left), 1)
        fine, coarse = (
            part + (variances[0] - part) * share
            for part, share in ((fine, shares[0]), (coarse, (4 * shares[0]).clip(0, 1)))
        )
        return Picture(planes[0] + change + lost[0], fine, self._noise.pooled * np.sqrt(coarse / fine))

    def _weights(
        self, differences: np.ndarray, guide: np.ndarray | None, variances: np.ndarray, level: int
    ) -> np.ndarray:
        """(planes, rows, columns), which add up to 1: the mean, and each mixture above the noise."""
        count = len(variances)
        levels = np.sqrt(blurred(variances, _WINDOW)).transpose(1, 2, 0)
        mean = levels**-2 / (levels**-2).sum(-1, keepdims=True)
        same = np.eye(count, dtype=np.float32)
        centring = (same - mean[..., None, :]) / levels[..., None]

        def excess(some: np.ndarray, edge: float) -> np.ndarray:
            products = self._products(some, variances, level)
            strengths, vectors = np.linalg.eigh(centring @ products @ centring.mT)
            return (vectors * (strengths - edge).clip(0)[..., None, :]) @ vectors.mT

        signal = excess(differences, 0.86 * (1 + np.sqrt((count - 1) / self._samples[level])) ** 2) / _WORTH
        if guide is not None:
            signal += excess(guide, _GUIDES_ERROR[level]) / _GUIDES_WORTH[level]
        kept = same[:1] - np.linalg.solve(signal.astype(float) + same, same[:, :1]).mT
        weights = mean + levels[..., :1] * (kept @ centring)[..., 0, :]
        return weights.transpose(2, 0, 1).astype(np.float32)

    def _products(self, differences: np.ndarray, variances: np.ndarray, level: int) -> np.ndarray:
        """(rows, columns, planes, planes): within a window around each cell."""
        count, side = len(variances), CELL >> level
        lacking = [
            (0, cells * side - n) for cells, n in zip(variances.shape[1:], differences.shape[2:], strict=True)
        ]
        evened = differences * self._evening[level][:, None, None]
        if any(after for _, after in lacking):
            evened = np.pad(evened, [(0, 0), (0, 0), *lacking], "reflect")
        cells = (
            in_cells(evened, side).transpose(2, 3, 0, 1, 4, 5).reshape(*variances.shape[1:], count - 1, -1)
        )
        products = np.zeros((count, count, *variances.shape[1:]), np.float32)
        products[1:, 1:] = (cells @ cells.mT).transpose(2, 3, 0, 1) / side**2
        return blurred(products, _WINDOW).transpose(2, 3, 0, 1)


def _bands(pixels: np.ndarray) -> list[np.ndarray]:
    """A Laplacian pyramid."""
    bands = []
    for _ in range(_BANDS - 1):
        smaller = blurred(pixels, 0.9, 2)
        bands.append(pixels - enlarged(smaller, 2, pixels.shape))
        pixels = smaller
    return [*bands, pixels]


def _joined(bands: list[np.ndarray]) -> np.ndarray:
    pixels = bands[-1]
    for band in reversed(bands[:-1]):
        pixels = band + enlarged(pixels, 2, band.shape)
    return pixels
