"""IDF: dynamic iteration control, and what the iterations look like."""

from typing import cast

import numpy as np

from anynoise.analysis import psnr
from anynoise.nn.idf import IDF, THRESHOLDS, Iteration
from anynoise.noise import add_noise
from experiments.idf_traces import PUBLISHED, trace
from experiments.lab import Lab, Trial, images
from experiments.report import SAMPLE_CREDIT, Report, finish, panels, sample, show, table, unless_missing

SUBJECTS = {"published": PUBLISHED, "ours": "idf"}
SPATIAL_LEVELS = (45, 50, 55)
KAPPAS = (0.005, 0.01, 0.015, 0.02, 0.025, 0.03)
SHOWN_NOISES = (("gaussian", 50), ("spatial", 55), ("impulse", 0.02))


def urban(lab: Lab, noise: str, level: float) -> Trial:
    return Trial(lab.first_of("Urban100", "McMaster"), noise, level, saved=True)


def sidd(lab: Lab) -> Trial:
    return Trial(lab.first_of("SIDD-validation", "SIDD60"))


def thresholds(lab: Lab) -> Report:
    """Table A5: Kernel-DIC's κ, averaged over spatial noise of 45, 50 and 55."""
    rows = []
    for label, subject in SUBJECTS.items():
        traces = [
            unless_missing(trace, lab, subject, urban(lab, "spatial", level)) for level in SPATIAL_LEVELS
        ]
        means = (
            [np.mean([t.stopped("kernel", kappa) for t in traces], 0) for kappa in KAPPAS]
            if all(traces)
            else []
        )
        rows += [[f"{label}, PSNR", *(m[0] for m in means)], [f"{label}, iterations", *(m[2] for m in means)]]
    return Report(table(["κ", *map(str, KAPPAS)], rows))


def rules(lab: Lab) -> Report:
    """Table A7: no rule, Image-DIC and Kernel-DIC, at the mean iterations of Kernel-DIC."""
    rows = []
    for label, subject in SUBJECTS.items():
        for trial in (urban(lab, "gaussian", 15), urban(lab, "spatial", 55), sidd(lab)):
            rows.append([label, trial])
            if traced := unless_missing(trace, lab, subject, trial):
                by_kernel, _, iterations = traced.stopped("kernel", THRESHOLDS["kernel"])
                threshold = traced.matching_threshold(iterations)
                by_image = traced.stopped("image", threshold)[0]
                rows[-1] += [iterations, traced.fixed(iterations), by_image, by_kernel, f"{threshold:.4f}"]
    header = ["Weights", "Test", "Iterations", "No DIC", "Image-DIC", "Kernel-DIC", "Image-DIC's threshold"]
    return Report(table(header, rows))


def iterations(lab: Lab) -> Report:
    """Figure A1: iterations against the level of spatial noise, with the rules matched at 50."""
    figure, grid = panels(1, len(SUBJECTS), sharey=True)
    rows = []
    for axes, (label, subject) in zip(grid[0], SUBJECTS.items(), strict=True):
        traces = [
            unless_missing(trace, lab, subject, urban(lab, "spatial", level)) for level in SPATIAL_LEVELS
        ]
        if all(traces):
            matched = traces[1].matching_threshold(traces[1].stopped("kernel", THRESHOLDS["kernel"])[2])
            for rule, threshold in (("kernel", THRESHOLDS["kernel"]), ("image", matched)):
                counts = [traced.stopped(rule, threshold)[2] for traced in traces]
                axes.plot(SPATIAL_LEVELS, counts, "o-", label=f"{rule.capitalize()}-DIC")
                rows.append([f"{label}, {rule.capitalize()}-DIC", *counts])
        finish(axes, f"Weights: {label}", "spatial σ", "mean iterations")
    return Report(table(["Spatial σ", *SPATIAL_LEVELS], rows), figure)


def _passes(lab: Lab, clean: np.ndarray, noise: str, level: float) -> tuple[np.ndarray, list[Iteration]]:
    noisy = add_noise(clean, noise, level, saved=True)
    return noisy, list(cast(IDF, lab.network("idf")).iterate(lab.tensor([noisy])))


def kernels(lab: Lab) -> Report:
    """Figure A2: our weights' kernels on flat ground and at an edge, in the second iteration."""
    clean = sample(colour=True, side=lab.scale.crop or 256)
    steepness = np.hypot(*np.gradient(clean.mean(2)))
    order = np.argsort(steepness[4:-4, 4:-4], axis=None)
    tenth = len(order) // 10
    figure, grid = panels(len(SHOWN_NOISES), 5, size=1.6)
    rows = []
    for row, (noise, level) in zip(grid, SHOWN_NOISES, strict=True):
        noisy, passes = _passes(lab, clean, noise, level)
        weights = images(passes[1].kernels)[0]
        inner = weights[4:-4, 4:-4].reshape(-1, weights.shape[-1])
        show(row[0], noisy, f"{noise} {level}")
        for axes, rank in zip(row[1:], (0, 1, -2, -1), strict=True):
            y, x = np.unravel_index(order[rank], steepness[4:-4, 4:-4].shape)
            row[0].plot(x + 4, y + 4, "c." if rank >= 0 else "y.")
            show(axes, inner[order[rank]].reshape(3, 3), "flat" if rank >= 0 else "edge", vmin=0, vmax=0.5)
        # 1/Σw² is 9 for an even kernel, and 1 for one that copies a pixel.
        spread = inner.sum(1) ** 2 / np.maximum((inner**2).sum(1), 1e-20)
        sums = f"{weights.sum(2).mean():.4f}"
        rows.append(
            [
                f"{noise} {level}",
                sums,
                float(spread[order[:tenth]].mean()),
                float(spread[order[-tenth:]].mean()),
            ]
        )
    header = ["Noise", "Mean sum", "Pixels averaged, flattest tenth", "Steepest tenth"]
    return Report(f"{table(header, rows)}\n{SAMPLE_CREDIT}\n", figure)


def each_iteration(lab: Lab) -> Report:
    """Figures A3 to A5: our weights' iterates, each above its mean kernel."""
    clean = sample(colour=True, side=lab.scale.crop or 256)
    runs = [_passes(lab, clean, noise, level) for noise, level in SHOWN_NOISES]
    count = len(runs[0][1])
    figure, grid = panels(2 * len(runs), count + 1, size=0.95)
    rows = []
    for above, below, (noisy, passes), (noise, level) in zip(
        grid[::2], grid[1::2], runs, SHOWN_NOISES, strict=True
    ):
        show(above[0], noisy, f"{noise} {level}")
        below[0].set_axis_off()
        means = [images(step.kernels)[0].mean((0, 1)) for step in passes]
        for step, mean in zip(passes, means, strict=True):
            iterate = images(step.image)[0]
            show(above[step.number], iterate, f"{step.number}: {psnr(iterate, clean):.1f} dB")
            show(below[step.number], mean.reshape(3, 3), vmin=0, vmax=1)
        rows.append(
            [
                f"{noise} {level}",
                *(f"{np.abs(a - b).sum():.3f}" for a, b in zip(means[2:], means, strict=False)),
            ]
        )
    text = (
        "How far the mean kernel lies from that of two iterations before (sum of absolute differences).\n\n"
    )
    return Report(f"{text}{table(['Iteration', *range(3, count + 1)], rows)}\n{SAMPLE_CREDIT}\n", figure)
