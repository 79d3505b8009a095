"""Train the networks that measure noise, and write src/anynoise/noise/levels.npz.

    python recipes/levels/train.py PICTURES [HUNDREDS_OF_EXAMPLES [PROCESSES]]

PICTURES are those of recipes/pictures.csv. The processes make the examples; a GPU, if any, fits them.
On one core it takes about an hour and a half, and 10 GB.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from anynoise import noise
from anynoise.noise.features import CELL, SIZES, describe, in_cells
from anynoise.noise.levels import respond
from anynoise.training.pictures import Pictures, find_pictures
from anynoise.training.soap import Soap
from examples import batch

OUTPUT = Path(noise.__file__).with_name("levels.npz")
# At their own size the pictures hold a camera's noise and JPEG's blocks, which would be taught as clean.
SCALES = (0.8, 0.65, 0.5)
EPOCHS, AT_ONCE, WIDTH, RATE = 12, 128, 96, 4e-3
NETWORKS = 3
DEVICE = "cuda" if torch.cuda.device_count() else "cpu"
# Fainter noise than this, beside the finest detail, counts as none.
FAINTEST = 0.02


def prepared(noisy: np.ndarray, clean: np.ndarray) -> list[np.ndarray] | None:
    """The features and the shares, with empty cells to fill the image, and the true figures."""
    if (cells := describe(noisy[None])) is None:
        return None
    error = (noisy - clean)[None] / cells.unit
    halves = np.square(in_cells(error)).mean(0)[cells.used].reshape(-1, 2, CELL**2 // 2).mean(2) + FAINTEST**2
    counts = cells.shares.sum(0)
    sigmas = np.log(halves.mean(1) @ cells.shares / (counts + 1e-9) + 1e-9) / 2
    # What both halves of a cell share is no accident of sampling.
    logs = np.log(halves) / 2
    apart = logs - cells.shares @ (cells.shares.T @ logs / (counts[:, None] + 1e-9))
    # Each cell counts alike, however strong its noise.
    squares = in_cells(error)[:, cells.used].reshape(len(noisy), -1, CELL, CELL)
    squares = squares / np.sqrt(halves.mean(1))[:, None, None]
    power, least = np.mean(squares**2), 0.01
    pooled = np.mean(squares.reshape(-1, 4, 4, 4, 4).mean((2, 4)) ** 2)
    whole = [
        np.log((pooled + least / 16) / (power + least)) / 2,
        np.mean(squares[..., 1:] * squares[..., :-1]) / (power + least),
        np.mean(squares[..., 1:, :] * squares[..., :-1, :]) / (power + least),
        np.sqrt(max(np.mean(apart[:, 0] * apart[:, 1]), 0)),
    ]
    empty = [(0, cells.used.size - len(halves)), (0, 0)]
    return [np.pad(cells.features, empty), np.pad(cells.shares, empty), sigmas, np.array(whole)]


def prepared_batch(number: int) -> list[np.ndarray]:
    examples = filter(None, (prepared(noisy, clean) for _, noisy, clean in batch(PICTURES, number)))
    return [np.stack(part).astype(np.float32) for part in zip(*examples, strict=True)]


def by_size(batches: Iterable[list[np.ndarray]]) -> list[list[Tensor]]:
    groups = defaultdict(list)
    for parts in batches:
        groups[parts[0].shape[1]].append(parts)
    return [
        [torch.from_numpy(np.concatenate(part)).to(DEVICE) for part in zip(*group, strict=True)]
        for group in groups.values()
    ]


def first_weights(features: int, seed: int) -> dict[str, Tensor]:
    seen = SIZES + 32
    shapes = {
        "cell_1": (features, WIDTH),
        "cell_2": (WIDTH, 32),
        "votes": (32, 3),
        "knot_1": (1 + 3 * (seen + 1), 2 * WIDTH),
        "trust": (2 * WIDTH, 1),
        "knot_2": (6 * WIDTH, WIDTH),
        "shared": (2 * WIDTH, WIDTH),
        "knot_3": (WIDTH, WIDTH),
        "figures": (WIDTH + seen, 2),
        "whole_1": (2 * WIDTH, WIDTH),
        "whole_2": (WIDTH, 4),
    }
    torch.manual_seed(seed)
    weights = {name: torch.randn(a + 1, b) * 0.7 / a**0.5 for name, (a, b) in shapes.items()}
    return {name: weight.to(DEVICE).requires_grad_() for name, weight in weights.items()}


def loss(
    weights: dict[str, Tensor], features: Tensor, shares: Tensor, sigmas: Tensor, whole: Tensor
) -> Tensor:
    """Laplace's likelihood, which makes a level the median of those that its image might have."""
    figures, found = respond(weights, features, shares, torch)
    doubt = figures[:, 1].clamp(-4.5, 2)
    weight = shares.sum(1).sqrt()
    errors = (figures[:, 0] - sigmas).abs()
    # Left to itself the likelihood would neglect the hard cases.
    each = (errors * torch.exp(-doubt) + doubt) * (doubt.detach() / 2).exp()
    others = (found - whole).abs().mean(0)
    return ((each * weight).sum(1) / weight.sum(1)).mean() + others.sum() + others[0]


def fit(groups: list[list[Tensor]], epochs: int, seed: int) -> dict[str, np.ndarray]:
    weights = first_weights(groups[0][0].shape[-1], seed)
    optimiser = Soap(weights.values(), RATE, 0.15)
    steps = epochs * sum(-(-len(group[0]) // AT_ONCE) for group in groups)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, steps, pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
    )
    for epoch in range(epochs):
        batches = [
            (group, rows)
            for group in groups
            for rows in torch.randperm(len(group[0]), device=DEVICE).split(AT_ONCE)
        ]
        total = 0.0
        for number in torch.randperm(len(batches)):
            group, rows = batches[number]
            optimiser.zero_grad()
            (value := loss(weights, *(part[rows] for part in group))).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1)
            optimiser.step()
            schedule.step()
            total += value.detach() / len(batches)
        print(f"epoch {epoch + 1}: loss {total:.3f}", flush=True)
    return {name: weight.detach().cpu().numpy() for name, weight in weights.items()}


if __name__ == "__main__":
    folder, hundreds, processes = [*sys.argv[1:], *[None, 1400, 1][len(sys.argv) - 1 :]]
    torch.set_num_threads(1)
    PICTURES = Pictures(find_pictures(Path(folder)), torch.device("cpu"), SCALES)
    with get_context("fork").Pool(int(processes)) as pool:
        batches = pool.map(prepared_batch, range(int(hundreds)), 1)
    groups = by_size(batches)
    networks = [fit(groups, EPOCHS, seed) for seed in range(NETWORKS)]
    np.savez(OUTPUT, **{name: np.stack([one[name] for one in networks]) for name in networks[0]})
