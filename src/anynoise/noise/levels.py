"""From a sample's cells to its noise: small networks that weigh the flattest cells of each brightness.

Even those hold some of the scene, in a share that only their spectra and shapes tell. They know nothing of
any denoiser. recipes/levels/ trains them, through the same `respond`, on images whose noise is known.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from anynoise.noise.features import SIZES, Cells


@dataclass(frozen=True)
class Levels:
    """The noise against the brightness, in the units of the windows that were measured."""

    signals: np.ndarray  # rising
    sigmas: np.ndarray
    shares: np.ndarray  # of the image that lies near each signal
    doubts: np.ndarray  # the likely error of each sigma's logarithm
    pooled: float  # the deviation of 4 × 4 means, over that of the pixels
    correlation: tuple[float, float]  # between neighbours along a row, and down a column
    unevenness: float  # the deviation of the level's logarithm between places that are equally bright

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.shares @ self.sigmas**2))

    @property
    def doubt(self) -> float:
        return float(self.shares @ self.doubts)

    def at(self, signal: np.ndarray | float) -> np.ndarray:
        return np.interp(signal, self.signals, self.sigmas)


def find_levels(cells: Cells) -> Levels:
    weights = _weights()
    features = np.broadcast_to(cells.features, (len(weights["votes"]), *cells.features.shape))
    figures, whole = respond(weights, features, cells.shares[None].repeat(len(features), 0), np)
    (sigmas, doubts), (pooled, rows, columns, unevenness) = figures.mean(0), whole.mean(0)
    # Nothing teaches the network the level of a band without cells.
    held = cells.shares.sum(0) > 0.1
    return Levels(
        cells.knots,
        cells.unit * np.exp(np.interp(cells.knots, cells.knots[held], sigmas[held])),
        cells.shares.mean(0, float),
        # Each network is too sure of itself on an image unlike its examples, but there they disagree.
        np.hypot(np.exp(doubts), figures[:, 0].std(0)),
        min(float(np.exp(pooled)), 1),
        (float(np.clip(rows, -1, 1)), float(np.clip(columns, -1, 1))),
        max(float(unevenness), 0),
    )


def respond(weights: Mapping[str, Any], features: Any, shares: Any, library: Any) -> tuple[Any, Any]:
    """For a batch, in NumPy or PyTorch: (2, knots) figures for each brightness, and four for the whole.

    The weights are one network's, or have a leading axis with a network for each item of the batch.
    """

    def layer(name: str, x: Any) -> Any:
        return x @ weights[name][..., :-1, :] + weights[name][..., -1:, :]

    def joined(*parts: Any) -> Any:
        return library.concatenate(parts, -1)

    hidden = layer("cell_2", layer("cell_1", features).clip(0)).clip(0)
    seen = joined(features[..., :SIZES], hidden)
    counts = shares.sum(1)[..., None]
    means = [library.log(counts + 1) / 4]
    for votes in library.moveaxis(library.exp(8 * library.tanh(layer("votes", hidden) / 8)), -1, 0):
        # A brightness that few cells have leans on the whole image.
        weighted = (
            (shares + 0.02 * shares.sum(2)[..., None] / counts.sum(1)[..., None]) * votes[..., None]
        ).mT
        total = weighted.sum(2)[..., None]
        means += [weighted @ seen / total, library.log(total / (counts + 0.02)) / 4]
    each = layer("knot_1", joined(*means)).clip(0)
    trust = library.exp(4 * library.tanh(layer("trust", each) / 4)) * (counts + 0.1)
    whole = ((trust * each).sum(1) / trust.sum(1))[:, None]
    darker = library.concatenate([each[:, :1], each[:, :-1]], 1)
    brighter = library.concatenate([each[:, 1:], each[:, -1:]], 1)
    each = (layer("knot_2", joined(each, darker, brighter)) + layer("shared", whole)).clip(0)
    figures = layer("figures", joined(layer("knot_3", each).clip(0), means[1]))
    return figures.mT, layer("whole_2", layer("whole_1", whole).clip(0))[:, 0]


@cache
def _weights() -> dict[str, np.ndarray]:
    with files(__package__).joinpath("levels.npz").open("rb") as file:
        return dict(np.load(file))
