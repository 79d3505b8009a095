"""Losses. Each takes the network's output, the target and the noisy input."""

from collections.abc import Callable
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.draws import Draws

_APERTURE = 9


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


def photometric(output: Tensor, target: Tensor, noisy: Tensor, spot_weight: float = 0.25) -> Tensor:
    """`balanced`, and the error in the summed intensity of lone spots, as a multiple of such a sum's noise.

    A small network otherwise draws spots too wide, and so too bright.
    """
    noise = _noise_for_spots(noisy, target)
    spots = _lone_spots(target.mean(1, keepdim=True), 5 * noise)
    errors = spots * _over_apertures(torch.add, (output - target).mean(1, keepdim=True)) / (_APERTURE * noise)
    # A patch with one or two spots says little of a bias.
    count = spots.sum((1, 2, 3)) + 2
    bias, scatter = errors.sum((1, 2, 3)) / count, errors.square().sum((1, 2, 3)) / count
    spoilt = (bias.square() + 0.01).sqrt() + 0.5 * (scatter + 0.01).sqrt()
    return balanced(output, target, noisy) + spot_weight * spoilt.mean()


def faint_spots(output: Tensor, target: Tensor, noisy: Tensor, spot_weight: float = 0.25) -> Tensor:
    """`photometric`, and three errors that cost little in the mean square and much to an astronomer.

    Faint spots are dimmed, their colours are washed out, and chance peaks of the noise are drawn as spots.
    """
    noise = _noise_for_spots(noisy, target)
    grey, error = target.mean(1, keepdim=True), (output - target) / noise
    spots, summed = _lone_spots(grey, 2.5 * noise), _over_apertures(torch.add, error) / _APERTURE
    colour = target - grey
    colour = colour - _over_apertures(torch.add, colour) / _APERTURE**2
    hue = colour / (colour.norm(dim=1, keepdim=True) + 0.3 * noise)
    along = torch.cat([summed.mean(1, keepdim=True), (hue * summed).sum(1, keepdim=True)], 1)
    biases = (spots * along).sum((2, 3)) / (spots.sum((2, 3)) + 2)
    spoilt = (biases.square() + 0.01).sqrt().sum(1) + 2 * _drawn(output, target, noise)
    return photometric(output, target, noisy, spot_weight) + spot_weight * spoilt.mean()


def no_false_spots(output: Tensor, target: Tensor, noisy: Tensor, spot_weight: float = 0.25) -> Tensor:
    """`faint_spots`, with more weight on the rare chance peaks that are drawn high enough to be seen."""
    visible = _drawn(output, target, _noise_for_spots(noisy, target)).clamp(0.15, 0.5) - 0.15
    return faint_spots(output, target, noisy, spot_weight) + 8 * spot_weight * visible.mean()


def _drawn(output: Tensor, target: Tensor, noise: Tensor) -> Tensor:
    """Each patch's greatest error where it is even, over its noise."""
    grey = target.mean(1, keepdim=True)
    even = _over_apertures(torch.maximum, grey) - _over_apertures(torch.minimum, grey) < 0.1 * noise
    return (even * ((output - target) / noise).mean(1, keepdim=True).abs()).flatten(1).amax(1)


def _noise_for_spots(noisy: Tensor, target: Tensor) -> Tensor:
    """Each patch's deviation, with a floor so that a clean patch's errors stay finite."""
    return _mean_square(noisy - target).sqrt().view(-1, 1, 1, 1).clamp_min(0.008)


def _lone_spots(grey: Tensor, least: Tensor) -> Tensor:
    """The peaks that rise by `least` from a ground which fills most of their aperture."""
    ground = _over_apertures(torch.minimum, grey)
    height, mean_height = grey - ground, _over_apertures(torch.add, grey) / _APERTURE**2 - ground
    return (grey == _over_apertures(torch.maximum, grey)) & (height > least) & (mean_height < height / 4)


def _over_apertures(combine: Callable[[Tensor, Tensor], Tensor], x: Tensor) -> Tensor:
    """For the square around each pixel. Pooling takes ten times as long on a CPU."""
    x = F.pad(x, [_APERTURE // 2] * 4, "replicate")
    for axis in (2, 3):
        length = x.shape[axis] - _APERTURE + 1
        x = reduce(combine, [x.narrow(axis, start, length) for start in range(_APERTURE)])
    return x


WITH_SPOTS = ("photometric", "faint-spots", "no-false-spots")
LOSSES: dict[str, Callable[..., Tensor]] = {
    "balanced": balanced,
    "photometric": photometric,
    "faint-spots": faint_spots,
    "no-false-spots": no_false_spots,
    "l1": lambda output, target, noisy: (output - target).abs().mean(),
    "mse": lambda output, target, noisy: (output - target).square().mean(),
}


def move_on_orbit(noisy: Tensor, target: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Soft-NE: one gain and one offset from U(0, 1) for each pair, in place of an exact symmetry."""
    gain, offset = draws.uniform(len(noisy)), draws.uniform(len(noisy))
    return gain * noisy + offset, gain * target + offset


def patch_psnr(output: Tensor, target: Tensor) -> Tensor:
    """In dB for each patch, with a peak of 1, capped at 60."""
    return -10 * torch.log10(_mean_square(output - target).clamp_min(1e-6))
