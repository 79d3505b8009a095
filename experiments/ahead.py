"""Train the experiments' networks ahead of any scoring, several at a time."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from experiments import idf_comparisons as idf
from experiments import wne_sweeps as wne
from experiments.lab import Lab, NotRunError
from experiments.scales import Variant


def _swept(*names: str) -> list[Variant]:
    return [variant for name in names for panel in wne.SWEEPS[name] for variant in panel.networks.values()]


# The other experiments look into these networks, or train the few that they lack when they run.
NETWORKS: dict[str, list[Variant]] = {
    **{f"wne-{name}": _swept(name) for name in wne.SWEEPS},
    "wne-matched": _swept(*wne.MATCHED),
    "wne-pairs": [*wne.ON_PAIRS.values()],
    "idf-unseen": [*idf.RIVALS.values(), idf.USUAL],
    "idf-cameras": [*idf.RIVALS.values(), idf.USUAL],
    "idf-equal-size": [*idf.EQUAL_SIZE.values()],
    "idf-training-noise": [*idf.TRAINING_NOISES.values()],
    "idf-ablations": [variant for group in idf.ABLATIONS.values() for variant in group.values()],
}

_lab: Lab


def train_ahead(names: Iterable[str], lab: Lab, jobs: int) -> Iterator[Path | str]:
    """Start them in the experiments' order. Yields each model file as it is ready, or why there is none."""
    variants = {variant.name: variant for name in names for variant in NETWORKS.get(name, [])}
    with ProcessPoolExecutor(jobs, get_context("spawn"), _open_lab, (lab.arguments(),)) as pool:
        for done in as_completed([pool.submit(_train, variant) for variant in variants.values()]):
            yield done.result()


def _open_lab(arguments: dict) -> None:
    """One lab a process, so that it reads the pictures once."""
    global _lab
    _lab = Lab(**arguments)


def _train(variant: Variant) -> Path | str:
    try:
        return _lab.model_file(variant)
    except NotRunError as reason:
        return str(reason)
