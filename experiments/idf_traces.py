"""IDF: every iteration on every test image, from which any stopping rule's result follows."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from torch import nn

from anynoise.analysis import psnr, ssim
from anynoise.nn.idf import IDF, Stopping, movement
from experiments.lab import Lab, Subject, Trial, images

PUBLISHED = "idf_g_15"
TILE = 128


@dataclass(frozen=True)
class Trace:
    """(image, even iteration) arrays: scores, and what each rule saw move since two iterations before."""

    psnr: np.ndarray
    ssim: np.ndarray
    kernel: np.ndarray
    image: np.ndarray

    def stopped(self, rule: Stopping, threshold: float) -> tuple[float, float, float]:
        """Mean PSNR, SSIM and iterations under a stopping rule."""
        settled = (self.kernel if rule == "kernel" else self.image) < (0 if rule == "none" else threshold)
        settled[:, 0], settled[:, -1] = False, True
        at = (np.arange(len(settled)), settled.argmax(1))
        return float(self.psnr[at].mean()), float(self.ssim[at].mean()), float(2 * at[1].mean() + 2)

    def fixed(self, iterations: float) -> float:
        """Mean PSNR when images stop at the two even counts around `iterations`, whatever they hold."""
        return float(np.interp(iterations, 2 * np.arange(self.psnr.shape[1]) + 2, self.psnr.mean(0)))

    def matching_threshold(self, iterations: float) -> float:
        """The threshold at which Image-DIC comes nearest to a mean number of iterations."""
        candidates = [0, *np.nextafter(self.image[:, 1:].ravel(), np.inf)]
        return float(
            min(candidates, key=lambda threshold: abs(self.stopped("image", threshold)[2] - iterations))
        )


def trace(lab: Lab, subject: Subject, trial: Trial) -> Trace:
    def measure(network: nn.Module) -> list[list[list[float]]]:
        rows = []
        for noisy, clean in lab.batches(trial):
            steps = cast(IDF, network).iterate(noisy, tile=None if noisy.is_cuda else TILE)
            even = [step for step in steps if step.number % 2 == 0]
            columns = [
                [list(map(metric, images(now.image), images(clean))) for metric in (psnr, ssim)]
                + [movement(now, before, rule).tolist() for rule in ("kernel", "image")]
                for now, before in zip(even, [even[0], *even], strict=False)
            ]
            rows += np.transpose(columns, (2, 1, 0)).tolist()
        return rows

    return Trace(*np.transpose(lab.measured(subject, f"trace of {trial}", measure), (1, 0, 2)))
