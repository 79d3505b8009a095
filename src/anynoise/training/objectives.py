"""Losses. Each takes the network's output, the target and the noisy input."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.dice import Dice


def _mean_square(difference: Tensor) -> Tensor:
    return difference.square().flatten(1).mean(1)


def balanced(output: Tensor, target: Tensor, noisy: Tensor) -> Tensor:
    """Each patch's root mean square error, weighted so that faint and heavy noise count alike.

    The plain error would neglect faint noise and blur clean pictures; its logarithm would spend
    the network on flat patches.
    """
    noise = _mean_square(noisy - target).sqrt()
    # One star far above white must not take over the batch's gradient.
    glare = (noisy.flatten(1).amax(1) / 8).clamp_min(1).sqrt()
    # People measure the means of regions, so an error that survives averaging counts extra.
    regional = F.avg_pool2d(output - target, min(16, *output.shape[2:]))
    error = _mean_square(output - target) + 3 * _mean_square(regional)
    return 10 * ((error + 6e-6).sqrt() / (noise + 0.007) ** 0.6 / glare).mean()


LOSSES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "balanced": balanced,
    "l1": lambda output, target, noisy: (output - target).abs().mean(),
    "mse": lambda output, target, noisy: (output - target).square().mean(),
}


def move_on_orbit(noisy: Tensor, target: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """Soft-NE: one gain and one offset from U(0, 1) for each pair, in place of an exact symmetry."""
    gain, offset = dice.uniform(len(noisy)), dice.uniform(len(noisy))
    return gain * noisy + offset, gain * target + offset


def patch_psnr(output: Tensor, target: Tensor) -> Tensor:
    """In dB for each patch, with a peak of 1, capped at 60."""
    return -10 * torch.log10(_mean_square(output - target).clamp_min(1e-6))
