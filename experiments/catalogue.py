"""The table of experiments: the command line, the tests and the docs all read it."""

from collections.abc import Callable
from pathlib import Path

from experiments import idf_comparisons, idf_stopping, wne_diagnostics, wne_sampler, wne_sweeps
from experiments.lab import Lab, NotRunError
from experiments.report import NOT_RUN, Report, save_figure, table
from experiments.scales import NEVER_CUT

EXPERIMENTS: dict[str, Callable[[Lab], Report]] = {
    **{f"wne-{name}": wne_sweeps.sweep_experiment(name) for name in wne_sweeps.SWEEPS},
    "wne-matched": wne_sweeps.matched_noise,
    "wne-pairs": wne_sweeps.real_pairs,
    "wne-pictures": wne_sweeps.pictures,
    "wne-symmetry": wne_diagnostics.symmetry,
    "wne-defect": wne_diagnostics.defect,
    "wne-jacobian": wne_diagnostics.jacobian,
    "wne-split": wne_diagnostics.psnr_split,
    "wne-difficulty": wne_diagnostics.difficulty,
    "wne-error": wne_diagnostics.error_against_difficulty,
    "wne-iterated": wne_sampler.iterated,
    "wne-iterated-whole": wne_sampler.iterated_whole,
    "wne-inpainting": wne_sampler.inpainting,
    "idf-noises": idf_comparisons.noises,
    "idf-unseen": idf_comparisons.unseen_noise,
    "idf-cameras": idf_comparisons.cameras,
    "idf-equal-size": idf_comparisons.equal_size,
    "idf-training-noise": idf_comparisons.training_noise,
    "idf-ablations": idf_comparisons.ablations,
    "idf-thresholds": idf_stopping.thresholds,
    "idf-rules": idf_stopping.rules,
    "idf-iterations": idf_stopping.iterations,
    "idf-kernels": idf_stopping.kernels,
    "idf-each-iteration": idf_stopping.each_iteration,
}


def run(name: str, lab: Lab, folder: Path) -> Path:
    """Write NAME.md, and NAME.webp if there is a figure. An experiment that cannot run writes why."""
    lab.used.clear()
    try:
        report = EXPERIMENTS[name](lab)
    except NotRunError as reason:
        report = Report(f"This was {NOT_RUN}: {reason}.\n")
    folder.mkdir(parents=True, exist_ok=True)
    scale = lab.scale
    crops = f"at most {scale.most_images} crops of side {scale.crop}"
    cut = f" Test sets other than {NEVER_CUT} are cut to {crops}."
    heading = f"# {name}\n\n{EXPERIMENTS[name].__doc__} Scale: {scale.name}.{cut if scale.crop else ''}\n"
    parts = [heading, report.text]
    if report.figure:
        save_figure(report.figure, folder / f"{name}.webp")
        parts.append(f"![{name}]({name}.webp)\n")
    if lab.used:
        sizes = [
            [label, f"{info.parameters:,}", f"{info.steps:,}" if info.steps else ""]
            for label, info in lab.used.items()
        ]
        parts.append(table(["Network", "Weights", "Steps"], sizes))
    page = folder / f"{name}.md"
    page.write_text("\n".join(parts), encoding="utf-8")
    return page
