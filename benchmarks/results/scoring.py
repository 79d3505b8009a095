"""The scores of the tables: each method's gain in dB, and how well its result segments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from skimage.filters import threshold_otsu

from benchmarks.results.cache import Cache
from benchmarks.results.methods import Method
from benchmarks.results.trials import Trial

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], float]
DEFAULT, FAST = "`default`", "`fast`"


def gain(result: np.ndarray, noisy: np.ndarray, clean: np.ndarray) -> float:
    before, after = (np.square(image - clean, dtype=float).mean() for image in (noisy, result))
    return float(10 * np.log10(before / after))


def overlap(result: np.ndarray, noisy: np.ndarray, clean: np.ndarray) -> float:
    """Intersection over union, in percent, of two masks that are each cut at their own image's threshold."""
    found, true = (image > threshold_otsu(image) for image in (result, clean))
    return float(100 * np.sum(found & true) / np.sum(found | true))


@dataclass(frozen=True)
class Row:
    """Each method's score on each image of one trial."""

    name: str
    scores: dict[str, list[float]]

    def mean(self, method: str) -> float:
        return float(np.mean(self.scores[method]))

    @property
    def best_peer(self) -> str:
        return max((method for method in self.scores if method not in (DEFAULT, FAST)), key=self.mean)

    @property
    def leads(self) -> np.ndarray:
        """Of `default` over the best peer, image by image."""
        return np.subtract(self.scores[DEFAULT], self.scores[self.best_peer])


def score(trial: Trial, methods: Sequence[Method], cache: Cache, metric: Metric = gain) -> Row:
    results = {method.name: cache.run(method, trial).images for method in methods}
    return Row(
        trial.name,
        {name: list(map(metric, images, trial.noisy, trial.clean)) for name, images in results.items()},
    )
