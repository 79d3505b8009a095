"""A simulated movie of cells that flash, and the height of their transients in any version of it."""

import numpy as np

from benchmarks.results.trials import Images, Trial, with_noise_of_both_signs

HEIGHTS = (0.5, 1, 2, 4)  # in deviations of one pixel of a resting cell
GROUND, RESTING = 60, 100
SIDE, RADIUS, DECAY = 64, 2.5, 2
INTERVAL, BEFORE = 24, 5


class Flashes:
    """Sixteen cells. Each flashes once in every INTERVAL frames, at a moment of its own."""

    def __init__(self, rounds: int = 6) -> None:
        rng = np.random.default_rng(0)
        y, x = np.mgrid[:SIDE, :SIDE]
        centres = 8 + 16 * np.mgrid[:4, :4].reshape(2, -1).T + rng.integers(-2, 3, (16, 2))
        self.masks = np.array([np.hypot(y - top, x - left) < RADIUS for top, left in centres])
        self.onsets = INTERVAL * np.arange(rounds) + rng.integers(BEFORE + 1, INTERVAL - 8, (16, rounds))
        self.heights = rng.permutation(np.resize(HEIGHTS, self.onsets.size)).reshape(self.onsets.shape)
        age = np.arange(rounds * INTERVAL)[:, None, None] - self.onsets
        traces = RESTING**0.5 * (self.heights * (age >= 0) * np.exp(-np.abs(age) / DECAY)).sum(2)
        self.clean = GROUND + np.tensordot(RESTING - GROUND + traces, self.masks, 1)
        self.trial: Trial = with_noise_of_both_signs("Transients", self.clean, rng)

    def kept(self, movies: Images) -> list[float]:
        """In percent of the true height, for each of HEIGHTS."""
        measured, true = self._rises(np.mean(movies, 0, float)), self._rises(self.clean)
        return [100 * measured[self.heights == h].sum() / true[self.heights == h].sum() for h in HEIGHTS]

    def trace_error(self, movies: Images) -> float:
        """The deviation of the cells' traces from the true ones, in percent of the noisy movie's."""
        after, before = (
            np.sqrt(np.mean([self._traces(movie - self.clean).var(1) for movie in version]))
            for version in (movies, self.trial.noisy)
        )
        return float(100 * after / before)

    def _traces(self, movie: np.ndarray) -> np.ndarray:
        return np.array([movie[:, mask].mean(1) for mask in self.masks])

    def _rises(self, movie: np.ndarray) -> np.ndarray:
        traces = self._traces(movie)
        peak, *before = (np.take_along_axis(traces, self.onsets - lag, 1) for lag in range(BEFORE + 1))
        return peak - np.mean(before, 0)
