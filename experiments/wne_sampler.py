"""WNE: networks trained at one noise level, reused in a sampler."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from anynoise.analysis import psnr
from anynoise.sampling import Denoiser, Sample, denoise_iteratively, inpaint
from experiments.lab import Lab, Subject, Trial, images, mean_scores, middle
from experiments.report import SAMPLE_CREDIT, Report, panels, sample, show, table, unless_missing
from experiments.scales import Variant
from experiments.wne_sweeps import SWEEPS, twins

NETWORKS = {
    f"{panel.title.split(',')[0]}, {label}": variant
    for panel in SWEEPS["noise2noise"]
    for label, variant in panel.networks.items()
}
# Each with the level that it starts from: the one that it was trained at, if there is only one.
ON_WHOLE_IMAGES: dict[str, tuple[Subject, float]] = {
    **{f"DnCNN, {label}, from σ = 10": (variant, 10) for label, variant in twins("dncnn", 10).items()},
    "Bundled default, wrapped, from σ = 10": ("default", 10),
    "Bundled default, wrapped, from σ = 25": ("default", 25),
}
SMALLER_SIDE = 256
SEEN_SHARE = 0.1
Scores = dict[str, float]
Run = Callable[..., Sample]


def _follow(runs: Iterable[tuple[Run, Tensor]]) -> Scores:
    """Means over the images. The best iterate is found with the clean image, which the sampler never sees."""
    finals, best, steps = [], [], []
    for run, clean in runs:
        errors: list[Tensor] = []
        ended = run(watch=partial(_note_error, errors, clean))
        _note_error(errors, clean, ended.image)
        finals += zip(images(ended.image), images(clean), strict=True)
        best += (-10 * torch.stack(errors).amin(0).log10()).tolist()
        steps += ended.steps.tolist()
    return mean_scores(finals) | {"best": float(np.mean(best)), "steps": float(np.mean(steps))}


def _note_error(errors: list[Tensor], clean: Tensor, estimate: Tensor) -> None:
    errors.append((estimate.clamp(0, 1) - clean).square().mean((1, 2, 3)))


def _seen(clean: Tensor) -> Tensor:
    return (torch.rand(clean.shape, generator=torch.Generator().manual_seed(0)) < SEEN_SHARE).to(clean.device)


def iterated_scores(lab: Lab, subject: Subject, level: float = 10, whole: bool = False) -> Scores:
    """Below the paper's scale, on crops of Set12, or on the `whole` of its smaller images."""

    def measure(network: nn.Module) -> Scores:
        if isinstance(subject, str):
            network = Denoiser(lab.model_file(subject)).to(lab.device)
        pairs = lab.test_pairs(Trial("Set12", "gaussian", level))
        if whole and lab.scale.crop:
            pairs = [pair for pair in pairs if len(pair[1]) <= SMALLER_SIDE]
        crop = None if whole else lab.scale.crop
        batches = [[lab.tensor([middle(picture, crop)]) for picture in pair] for pair in pairs]
        once = mean_scores([(images(network(noisy))[0], images(clean)[0]) for noisy, clean in batches])
        run = partial(denoise_iteratively, network, max_steps=lab.scale.sampler_steps)
        return _follow((partial(run, noisy), clean) for noisy, clean in batches) | {"one pass": once["psnr"]}

    return lab.measured(subject, f"iterated from {level}, {'whole' if whole else lab.scale.crop}", measure)


def inpainting_scores(lab: Lab, variant: Variant) -> Scores:
    def measure(network: nn.Module) -> Scores:
        run = partial(inpaint, network, max_steps=lab.scale.sampler_steps)
        batches = lab.batches(Trial("Set12", "gaussian", 0))
        return _follow((partial(run, clean, _seen(clean)), clean) for _, clean in batches)

    return lab.measured(variant, "inpainting", measure)


def _iterated_table(scores: dict[str, Scores | None]) -> Report:
    rows = [
        [label, s["one pass"], s["best"], s["psnr"], s["psnr"] - s["best"], s["steps"]] if s else [label]
        for label, s in scores.items()
    ]
    return Report(table(["", "One pass", "Best", "Final", "Final − best", "Steps"], rows))


def iterated(lab: Lab) -> Report:
    """Table 11: iterated denoising of Set12 from σ = 10. Below the paper's scale, Set12 is cropped too."""
    return _iterated_table(
        {label: unless_missing(iterated_scores, lab, variant) for label, variant in NETWORKS.items()}
    )


def iterated_whole(lab: Lab) -> Report:
    """Table 11 on whole images: below the paper's scale, Set12's seven smaller ones."""
    starts = ON_WHOLE_IMAGES.items()
    return _iterated_table({label: unless_missing(iterated_scores, lab, *at, True) for label, at in starts})


def inpainting(lab: Lab) -> Report:
    """Table 12 and Figure 17: inpainting from 10% of the pixels."""
    # Hundreds of passes of SwinIR over Set12 would cost more than all the smaller trainings.
    swinir, dncnn = SWEEPS["noise2noise"]
    supervised = twins("dncnn", 10, length=2)
    networks = {"paper": swinir.networks, "tiny": supervised}.get(lab.scale.name, dncnn.networks)
    picture = sample(colour=False, side=(lab.scale.crop and lab.scale.crop * 4 // 3) or 256)
    clean = lab.tensor([picture])
    figure, grid = panels(1, 4, size=2.2)
    show(grid[0, 0], picture, "clean")
    show(grid[0, 1], images(clean * _seen(clean))[0], "seen")
    rows = []
    for axes, (label, variant) in zip(grid[0, 2:], networks.items(), strict=True):
        s = inpainting_scores(lab, variant)
        rows.append([label, s["psnr"], f"{s['ssim']:.3f}", s["psnr"] - s["best"], s["steps"]])
        drawn = images(
            inpaint(lab.network(variant), clean, _seen(clean), max_steps=lab.scale.sampler_steps).image
        )[0]
        show(axes, drawn, f"{label}: {psnr(drawn, picture):.1f} dB")
    return Report(
        f"{table(['Set12', 'PSNR', 'SSIM', 'Final − best', 'Steps'], rows)}\n{SAMPLE_CREDIT}\n", figure
    )
