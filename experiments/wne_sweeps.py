"""WNE: train at one noise level, and test at many."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from anynoise.analysis import psnr
from anynoise.noise import add_noise
from experiments.lab import Lab, Trial, images
from experiments.report import (
    SAMPLE_CREDIT,
    Report,
    both_scores,
    finish,
    panels,
    sample,
    show,
    table,
    unless_missing,
)
from experiments.scales import Variant

TRAINING_LEVELS = (10, 25, 50)
OTHER_NOISES = {"uniform": 14, "laplace": 20, "rayleigh": 17}
JPEG_QUALITIES = (10, 20, 30, 50, 70, 90)
HALF = 0.5
COLOURS = {"bare": "C3", "WNE": "C0", "SE-arch": "C1", "NE-arch": "C2"}


@dataclass(frozen=True)
class Panel:
    """Networks that were trained at `level`, and the images and noise that they are swept over."""

    title: str
    networks: Mapping[str, Variant]
    level: float | None
    noise: str = "gaussian"
    images: str = "Set12"

    def levels(self, lab: Lab) -> Sequence[float]:
        return JPEG_QUALITIES if self.level is None else sorted({*lab.scale.levels, self.level})

    def sweep(self, lab: Lab, variant: Variant) -> list[dict[str, float]]:
        return [lab.score(variant, Trial(self.images, self.noise, level)) for level in self.levels(lab)]


def twins(
    recipe: str, level: float | None = None, noise: str | None = None, length: float = 1
) -> dict[str, Variant]:
    names = {"bare": recipe, "WNE": f"{recipe}-wne"}
    return {label: Variant(name, noise, level, length=length) for label, name in names.items()}


def family(recipe: str, level: float, noise: str | None = None, length: float = 1) -> dict[str, Variant]:
    """The twins, and beside convolutional ones the two architectures with a symmetry built in."""
    labels = ("SE-arch", "NE-arch") if recipe.endswith("dncnn") else ()
    built_in = {label: Variant(label.lower(), noise, level, length=length) for label in labels}
    return twins(recipe, level, noise, length) | built_in


def _gaussian(recipe: str, images: str = "Set12") -> list[Panel]:
    return [
        Panel(f"Trained at σ = {level}", family(recipe, level), level, images=images)
        for level in TRAINING_LEVELS
    ]


def _other_noises(recipe: str) -> list[Panel]:
    additive = [
        Panel(f"{noise.capitalize()}, trained at {level}", family(recipe, level, noise, HALF), level, noise)
        for noise, level in OTHER_NOISES.items()
    ]
    return [*additive, Panel("JPEG, trained on uniform", additive[0].networks, None, "jpeg")]


_SWINIR = twins("swinir", 10)
ON_PAIRS = twins("swinir-sidd")
MATCHED = ("dncnn", "swinir", "fdncnn", "restormer", "restormer-colour")
SWEEPS = {
    "headline": [
        Panel(f"{title}, trained longer at σ = 10", twins(title.lower(), 10, length=length), 10)
        for title, length in (("DnCNN", 10), ("SwinIR", 2))
    ],
    "dncnn": _gaussian("dncnn"),
    "swinir": _gaussian("swinir"),
    "noise2noise": [
        Panel("SwinIR, Noise2Noise at σ = 10", twins("swinir-n2n"), 10),
        Panel("DnCNN, Noise2Noise at σ = 10", twins("dncnn-n2n", length=3), 10),
    ],
    "fdncnn": _gaussian("fdncnn"),
    "controls": [
        Panel("SwinIR on σ in [0, 55]", _SWINIR | {"bare, [0, 55]": Variant("swinir-range")}, 10),
        Panel("SwinIR with soft-NE", _SWINIR | {"soft-NE": Variant("swinir-soft-ne")}, 10),
    ],
    "input-only": [
        Panel("DnCNN at σ = 10", twins("dncnn", 10) | {"input-only": Variant("dncnn-input-only")}, 10)
    ],
    "dncnn-noises": _other_noises("dncnn"),
    "swinir-noises": _other_noises("swinir"),
    "restormer": _gaussian("restormer"),
    "restormer-colour": _gaussian("restormer-colour", "CBSD68"),
}
CAPTIONS = {
    "headline": "Figures 3 and 4 at σ = 10, with the twins trained several times as long.",
    "dncnn": "Figures 3 and 12: the DnCNN sweeps.",
    "swinir": "Figures 4 and 13: the SwinIR sweeps.",
    "noise2noise": "Figure 16: sweeps of networks that never saw a clean target.",
    "fdncnn": "Figure 10: the FDnCNN sweeps.",
    "controls": "Figure 8: a range of levels, and soft-NE, in place of the wrapper.",
    "input-only": "Figure 18: normalizing the input without undoing it.",
    "dncnn-noises": "Figure 20: the DnCNN family on other noises.",
    "swinir-noises": "Figure 21: SwinIR on other noises.",
    "restormer": "Figure 14: the grey Restormer sweeps.",
    "restormer-colour": "Figure 15: the colour Restormer sweeps.",
}


def sweep_experiment(name: str) -> Callable[[Lab], Report]:
    def experiment(lab: Lab) -> Report:
        figure, grid = panels(2, len(SWEEPS[name]))
        tables = [_draw_panel(lab, panel, column) for panel, column in zip(SWEEPS[name], grid.T, strict=True)]
        return Report("\n".join(tables), figure)

    experiment.__doc__ = CAPTIONS[name]
    return experiment


def _draw_panel(lab: Lab, panel: Panel, column: Sequence) -> str:
    levels = list(panel.levels(lab))
    sweeps = {label: unless_missing(panel.sweep, lab, variant) for label, variant in panel.networks.items()}
    done = {label: sweep for label, sweep in sweeps.items() if sweep}
    inputs = next(iter(done.values()), [])
    for axes, metric in zip(column, ("psnr", "ssim"), strict=True):
        before = [scores[f"input {metric}"] for scores in inputs]
        x = levels if panel.level is None else before
        for label, sweep in done.items():
            axes.plot(
                x, [scores[metric] for scores in sweep], ".-", color=COLOURS.get(label, "C4"), label=label
            )
        if done:
            axes.plot(x, before, "k--", linewidth=0.8, label="no denoising")
        if done and panel.level is not None:
            axes.axvline(x[levels.index(panel.level)], color="grey", linewidth=0.8)
        across = "quality" if panel.level is None else f"input {metric.upper()}"
        finish(axes, panel.title if metric == "psnr" else "", across, f"output {metric.upper()}")
    rows = [["input", *(both_scores(scores, "input ") for scores in inputs)]]
    rows += [[label, *map(both_scores, sweep or [])] for label, sweep in sweeps.items()]
    return f"{panel.title}: PSNR / SSIM on {panel.images} at each level.\n\n" + table(["", *levels], rows)


def matched_noise(lab: Lab) -> Report:
    """Tables 1, 7, 8 and 9: PSNR at the level trained on."""
    tables = []
    for name in MATCHED:
        sets = ["CBSD68"] if name.endswith("colour") else ["Set12", "BSD68"]
        columns = [
            (panel, Trial(images, "gaussian", panel.level)) for images in sets for panel in SWEEPS[name]
        ]
        rows = []
        for label in SWEEPS[name][0].networks:
            scores = [unless_missing(lab.score, panel.networks[label], trial) for panel, trial in columns]
            rows.append([label, *(score and score["psnr"] for score in scores)])
        tables.append(table([name, *(f"{trial.images} {trial.level}" for _, trial in columns)], rows))
    return Report("\n".join(tables))


def real_pairs(lab: Lab) -> Report:
    """Table 10: SwinIR trained on real pairs."""
    trial = Trial(lab.first_of("SIDD-validation", "SIDD-held-out"))
    scores = {label: unless_missing(lab.score, variant, trial) for label, variant in ON_PAIRS.items()}
    rows = [
        [label, score["psnr"], f"{score['ssim']:.4f}"] if score else [label]
        for label, score in scores.items()
    ]
    return Report(table([trial.images, "PSNR", "SSIM"], rows))


def pictures(lab: Lab) -> Report:
    """Figures 2 and 19: SwinIR far from its training level, and the input-only control at its own."""
    clean = sample(colour=False, side=2 * (lab.scale.crop or 192))
    figure, grid = panels(2, 3, size=2.4)
    control = {"input-only": Variant("dncnn-input-only"), "WNE": Variant("dncnn-wne", level=10)}
    for row, (name, level, networks) in zip(
        grid, [("SwinIR", 90, _SWINIR), ("DnCNN", 10, control)], strict=True
    ):
        noisy = add_noise(clean, "gaussian", level)
        show(row[0], noisy, f"σ = {level}: {psnr(noisy, clean):.1f} dB")
        for axes, (label, variant) in zip(row[1:], networks.items(), strict=True):
            denoised = images(lab.network(variant)(lab.tensor([noisy])))[0]
            show(axes, denoised, f"{name}, {label}: {psnr(denoised, clean):.1f} dB")
    return Report(f"All four networks were trained at σ = 10. {SAMPLE_CREDIT}\n", figure)
