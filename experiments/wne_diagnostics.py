"""WNE: why the wrapper helps. Symmetry, filters, and denoising in normalized coordinates."""

from dataclasses import asdict
from itertools import combinations

import numpy as np
import torch
from torch import nn

from anynoise import analysis
from anynoise.nn import NormalizationEquivariant
from anynoise.noise import add_noise
from experiments.lab import Lab, Trial, images, middle
from experiments.report import SAMPLE_CREDIT, Report, finish, panels, sample, show, table, unless_missing
from experiments.scales import Variant
from experiments.wne_sweeps import TRAINING_LEVELS, family, twins

DIFFICULTY_LEVELS = (50, 40, 30, 20, 10)
PATCH = 64
DEFECT_NETWORKS = twins("swinir", 10) | {
    "bare, [0, 55]": Variant("swinir-range"),
    "soft-NE": Variant("swinir-soft-ne"),
}


def symmetry(lab: Lab) -> Report:
    """Section 3, Appendices A, C and F: each trained network's symmetry, in float64."""
    noisy = lab.tensor([add_noise(sample(colour=False, side=48), "gaussian", 25)]).double()

    def errors(variant: Variant) -> list[str]:
        network = lab.network(variant).double()
        if isinstance(network, NormalizationEquivariant):
            network.eps = 0
        output = network(noisy)
        removed = NormalizationEquivariant(_Removed(network), form="residual")
        others = [
            network(3 * noisy) / 3,
            network(noisy + 1) - 1,
            NormalizationEquivariant(network)(noisy),
            removed(noisy),
        ]
        return [f"{(other - output).abs().max():.0e}" for other in others]

    networks = {f"DnCNN, {label}": variant for label, variant in twins("dncnn", 25).items()}
    networks |= {f"SwinIR, {label}": variant for label, variant in twins("swinir", 25).items()}
    networks |= {f"FDnCNN, {label}": variant for label, variant in family("fdncnn", 25).items()}
    rows = [[label, *(unless_missing(errors, variant) or [])] for label, variant in networks.items()]
    header = ["Largest change", "Gain of 3", "Offset of 1", "Wrapped, direct", "Wrapped, residual"]
    return Report(table(header, rows))


class _Removed(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, noisy: torch.Tensor) -> torch.Tensor:
        return noisy - self.network(noisy)


def defects(lab: Lab, variant: Variant) -> list[float]:
    def at_each_level(network: nn.Module) -> list[float]:
        trials = [lab.test_pairs(Trial("Set12", "gaussian", level)) for level in lab.scale.levels]
        batches = [
            lab.tensor([middle(noisy, lab.scale.crop or 256) for noisy, _ in pairs]) for pairs in trials
        ]
        # A GPU's shortened floats would show as a defect.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return [analysis.equivariance_defect(network, batch, draws=4).mean().item() for batch in batches]

    return lab.measured(variant, "defect", at_each_level)


def defect(lab: Lab) -> Report:
    """Figure 9: the equivariance defect of SwinIR and its controls."""
    curves = {
        label: unless_missing(defects, lab, variant) or [] for label, variant in DEFECT_NETWORKS.items()
    }
    figure, grid = panels(1, 1, size=3.8)
    for label, curve in curves.items():
        if curve:
            grid[0, 0].semilogy(lab.scale.levels, curve, ".-", label=label)
    finish(grid[0, 0], "SwinIR", "test σ", "equivariance defect")
    rows = [[label, *(f"{value:.1e}" for value in curve)] for label, curve in curves.items()]
    return Report(table(["Test σ", *lab.scale.levels], rows), figure)


def jacobian(lab: Lab) -> Report:
    """Figure 5: SwinIR's filters, trained at σ = 25 and tested at 5."""
    clean = sample(colour=False, side=128)
    noisy = lab.tensor([add_noise(clean, "gaussian", 5)])
    pixels = [(0, 16, 108), (0, 46, 12)]
    figure, grid = panels(2, 3, size=2.4)
    rows = []
    for row, (label, variant) in zip(grid, twins("swinir", 25).items(), strict=True):
        network = lab.network(variant)
        denoised = images(network(noisy))[0]
        filters = images(analysis.jacobian_filters(network, noisy, pixels))
        quality = analysis.psnr(denoised, clean)
        show(row[0], denoised, f"{label}: {quality:.1f} dB")
        for axes, weights, (_, y, x) in zip(row[1:], filters, pixels, strict=True):
            row[0].plot(x, y, "r.")
            near, limit = weights[y - 8 : y + 9, x - 8 : x + 9], np.abs(weights).max()
            show(axes, near, f"({y}, {x}): sum {weights.sum():.3f}", cmap="RdBu_r", vmin=-limit, vmax=limit)
        ratio = analysis.euler_ratio(network, noisy).item()
        rows.append([label, quality, f"{ratio:.1e}", *(f"{weights.sum():.4f}" for weights in filters)])
    header = ["", "PSNR", "Euler ratio ρ", "Sum of the sky's filter", "Sum of the edge's"]
    return Report(f"{table(header, rows)}\n{SAMPLE_CREDIT}\n", figure)


def psnr_split(lab: Lab) -> Report:
    """Equations 16 and 17, for the wrapped SwinIR trained at σ = 25, on the first image of Set12."""
    network, rows = lab.network(Variant("swinir-wne", level=25)), []
    for level in TRAINING_LEVELS:
        noisy, clean = (batch[:1] for batch in next(lab.batches(Trial("Set12", "gaussian", level))))
        denoised = network(noisy)
        terms = [term.item() for term in asdict(analysis.psnr_split(denoised, noisy, clean)).values()]
        whole = analysis.psnr(images(denoised), images(clean), clip=False)
        rows.append([level, *terms, whole, f"{abs(sum(terms) - whole):.0e}"])
    return Report(table(["σ", "Constant", "Q", "Scale", "PSNR", "Sum − PSNR"], rows))


def difficulty(lab: Lab) -> Report:
    """Figure 7, Table 3 and Equation 22: the difficulty of training patches at each level."""
    figure, grid = panels(1, 2)
    deltas, law = {}, []
    for level in DIFFICULTY_LEVELS:
        noisy, clean = lab.noisy_patches(level, PATCH)
        deltas[level] = analysis.difficulty(noisy, clean).cpu()
        ratio = clean.flatten(1).var(1, correction=0).cpu() / (level / 255) ** 2
        predicted = PATCH / (1 + ratio).sqrt()
        law.append(f"{100 * (deltas[level] / predicted - 1).abs().mean():.1f}%")
        grid[0, 0].hist(deltas[level], np.linspace(0, PATCH + 1, 27), histtype="step", label=f"σ = {level}")
        grid[0, 1].plot(predicted[:300], deltas[level][:300], ".", markersize=2, label=f"σ = {level}")
    finish(grid[0, 0], f"{lab.scale.patches} patches of {PATCH}×{PATCH}", "Δ", "patches")
    finish(grid[0, 1], "Equation 22", "√(d / (1 + SNR))", "Δ")
    rows = [
        [level, *(f"{100 * analysis.overlap(train, test):.0f}%" for test in deltas.values())]
        for level, train in deltas.items()
    ]
    rows.append(["Mean distance from Equation 22", *law])
    return Report(table(["Training σ, test σ", *DIFFICULTY_LEVELS], rows), figure)


def error_curves(lab: Lab, variant: Variant) -> list[dict[str, list[float]]]:
    def at_each_level(network: nn.Module) -> list[dict[str, list[float]]]:
        curves = []
        for level in DIFFICULTY_LEVELS:
            noisy, clean = lab.noisy_patches(level, PATCH)
            denoised = torch.cat([network(part) for part in noisy.split(256 if noisy.is_cuda else 8)])
            curve = analysis.error_against_difficulty(denoised, noisy, clean, bins=16)
            curves.append({key: values.tolist() for key, values in asdict(curve).items()})
        return curves

    return lab.measured(variant, "error against difficulty", at_each_level)


def error_against_difficulty(lab: Lab) -> Report:
    """Figures 6 and 11: SwinIR's normalized error against difficulty."""
    figure, grid = panels(2, len(TRAINING_LEVELS), sharex=True, sharey=True)
    rows = []
    for column, level in zip(grid.T, TRAINING_LEVELS, strict=True):
        rows.append([level])
        for axes, (label, variant) in zip(column, twins("swinir", level).items(), strict=True):
            curves = unless_missing(error_curves, lab, variant) or []
            for curve, tested in zip(curves, DIFFICULTY_LEVELS, strict=False):
                x, mean, deviation = (np.array(curve[key]) for key in ("difficulty", "mean", "deviation"))
                axes.plot(x, mean, label=f"σ = {tested}")
                axes.fill_between(x, mean - deviation, mean + deviation, alpha=0.12)
            finish(axes, f"{label}, trained at σ = {level}", "Δ", "Q (dB)")
            rows[-1].append(_mean_gap(curves) if curves else None)
    text = "The mean gap in dB between two test levels' curves, where both have a bin.\n\n"
    return Report(text + table(["Training σ", "bare", "WNE"], rows), figure)


def _mean_gap(curves: list[dict[str, list[float]]]) -> float:
    by_bin = [dict(zip(curve["difficulty"], curve["mean"], strict=True)) for curve in curves]
    return float(
        np.mean([abs(a[at] - b[at]) for a, b in combinations(by_bin, 2) for at in a.keys() & b.keys()])
    )
