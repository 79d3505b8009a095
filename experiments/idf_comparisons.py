"""IDF: noise that it never saw, beside rivals and beside variations of itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from torch import nn

from anynoise.nn.idf import IDF, THRESHOLDS
from anynoise.noise import add_noise
from experiments.idf_stopping import sidd, urban
from experiments.idf_traces import PUBLISHED, trace
from experiments.lab import Lab, Subject, Trial, images, mean_scores
from experiments.report import Report, both_scores, table, unless_missing
from experiments.scales import Variant

USUAL = Variant("idf-gaussian", length=2)
RIVALS = {
    "DnCNN": Variant("rival-dncnn"),
    "SwinIR": Variant("rival-swinir"),
    "Restormer": Variant("rival-restormer"),
}
EQUAL_SIZE = {
    "DnCNN": Variant("rival-dncnn", options={"width": 32, "depth": 7}, length=0.5),
    "Restormer": Variant(
        "rival-restormer",
        options={"width": 16, "blocks": [1, 1], "heads": [1, 2], "refinement": 0},
        length=0.75,
    ),
    "IDF": USUAL,
}
TRAINING_NOISES = {
    "Gaussian 15": USUAL,
    "Gaussian 15 to 50": replace(USUAL, recipe="idf-range"),
    "and Poisson 1 to 4": replace(USUAL, recipe="idf-poisson"),
    "pairs": replace(USUAL, recipe="idf-pairs"),
}
ABLATIONS = {
    symbol: {
        f"{symbol} = {value}": USUAL if value == usual else replace(USUAL, options={option: value})
        for value in values
    }
    for symbol, option, usual, values in [
        ("K", "kernel_size", 3, (3, 5, 7)),
        ("p", "power", 3, (1, 2, 3, 4)),
        ("T", "iterations", 10, (6, 8, 10, 12)),
    ]
}
# A difference between two variants means nothing unless it is larger than that between seeds.
ABLATIONS["seed"] = {
    f"seed {seed}": replace(USUAL, run={"seed": seed}) if seed else USUAL for seed in range(3)
}
TEST_NOISES = {
    "gaussian": (15, 25, 50),
    "spatial": (45, 50, 55),
    "poisson": (2.5, 3.0, 3.5),
    "impulse": (0.012, 0.016, 0.02),
    "speckle": (0.02, 0.03, 0.04),
    "mixture": (1, 2, 3, 4),
}
# The paper does not say which mixture its ablations use.
ABLATION_MIXTURE = 4
CT = Trial("ct")


def _compare(lab: Lab, subjects: Mapping[str, Subject], trials: Sequence[Trial]) -> Report:
    rows = []
    for label, subject in subjects.items():
        scores = [unless_missing(lab.score, subject, trial) for trial in trials]
        rows.append([label, *(score and both_scores(score) for score in scores)])
    return Report(table(["PSNR / SSIM", *trials], rows))


def noises(lab: Lab) -> Report:
    """Section A1.1: the six synthetic noises on mid-grey, out of 255, beside what their formulas give."""
    grey = np.full((256, 256, 3), 0.5)
    stated: dict[str, Callable[[float], float]] = {
        "gaussian": lambda sigma: sigma,
        "spatial": lambda sigma: sigma / 3,
        "poisson": lambda gain: 255 * gain * (0.5 / 256) ** 0.5,
        "impulse": lambda density: 255 * 0.5 * density**0.5,
        "speckle": lambda variance: 255 * 0.5 * variance**0.5,
        # Level 3's five variances, added as if each met the clean image.
        "mixture": lambda _: 255 * (0.006 + 0.5 / 256 + (0.006 + 0.003 + 0.006) / 4) ** 0.5,
    }
    rows = []
    for noise, levels in TEST_NOISES.items():
        error = 255 * (add_noise(grey, noise, levels[2]) - grey)
        beside = np.corrcoef(error[:, 1:].ravel(), error[:, :-1].ravel())[0, 1]
        rows.append(
            [f"{noise} {levels[2]}", error.mean(), error.std(), float(stated[noise](levels[2])), beside]
        )
    return Report(table(["Noise", "Mean", "Deviation", "By its formula", "Correlation of neighbours"], rows))


def equal_size(lab: Lab) -> Report:
    """Table A1: rivals of about IDF's size, all trained at σ = 15."""
    return _compare(lab, EQUAL_SIZE, [urban(lab, "gaussian", 50), urban(lab, "spatial", 55), sidd(lab)])


def training_noise(lab: Lab) -> Report:
    """Table A2: IDF trained on other noises."""
    subjects = TRAINING_NOISES | {"published, Gaussian 15": PUBLISHED, "published, with Poisson": "idf_gp"}
    in_full = _compare(lab, subjects, [sidd(lab), Trial("CBSD68", "spatial", 55, saved=True)])
    rows = [[label, unless_missing(_on_ct, lab, subject)] for label, subject in subjects.items()]
    return Report(f"{in_full.text}\n{table(['PSNR', 'CT, after one iteration'], rows)}")


def _on_ct(lab: Lab, subject: Subject) -> float:
    def measure(network: nn.Module) -> float:
        firsts = [(next(cast(IDF, network).iterate(noisy)).image, clean) for noisy, clean in lab.batches(CT)]
        return mean_scores([pair for both in firsts for pair in zip(*map(images, both), strict=True)])["psnr"]

    return lab.measured(subject, f"{CT}, one iteration", measure)


def ablations(lab: Lab) -> Report:
    """Tables A3, A4 and A6: the kernel's size K, the power p and the iterations T."""
    trials = [urban(lab, "mixture", ABLATION_MIXTURE), urban(lab, "spatial", 55)]
    return Report("\n".join(_compare(lab, variants, trials).text for variants in ABLATIONS.values()))


def unseen_noise(lab: Lab) -> Report:
    """Table A8: networks trained at σ = 15, on other noises."""
    whole = lab.scale.name == "paper"
    rows = []
    for name in ("CBSD68", "McMaster", "Kodak24", "Urban100") if whole else ("CBSD68", "McMaster"):
        for noise, levels in TEST_NOISES.items():
            for level in levels if whole or noise == "gaussian" else levels[1:2]:
                trial = Trial(name, noise, level, saved=True)
                scores = [unless_missing(lab.score, subject, trial) for subject in [*RIVALS.values(), USUAL]]
                rows.append([trial, *(score and score["psnr"] for score in scores)])
                if traced := unless_missing(trace, lab, PUBLISHED, trial):
                    rows[-1] += [traced.stopped(rule, THRESHOLDS[rule])[0] for rule in ("none", "kernel")]
    return Report(table(["PSNR", *RIVALS, "IDF", "Published IDF", "With DIC"], rows))


def cameras(lab: Lab) -> Report:
    """Figure A7, as scores: networks trained on Gaussian noise of σ = 15, on real camera noise."""
    return _compare(lab, RIVALS | {"IDF": USUAL, "Published IDF": PUBLISHED}, [sidd(lab), Trial("CC15")])
