"""An instrument drawn at random: optics, a source of noise, a detector, its readout and the storage.

Each link is often left out. The target is always the noisy image's expectation.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from anynoise.training.draws import Draws
from anynoise.training.synthesis.filters import back_projected, blur, filtered, frequencies, unit
from anynoise.training.synthesis.noises import Pair
from anynoise.training.synthesis.specimens import granular

# The network does not see the units, but the loss weighs a patch by its noise.
_NOISE, _GROUND = 0.08, 0.4
_STRATA = 12


def microscope(x: Tensor, draws: Draws) -> Pair:
    """Photons, electrons or neutrons, counted behind a lens."""
    # People choose pixels about as wide as the blur, so wider blurs are rarer.
    widest = draws.sometimes(0.5, draws.uniform(len(x), 0.8, 1.5), 3)
    return counted(_optics(granular(x, draws), draws, widest), draws)


def telescope(x: Tensor, draws: Draws) -> Pair:
    """Its stars come drawn with their blur. Sparse counts are rare, since spread out they look like stars."""
    return counted(x, draws, sparse=0.03)


def counted(x: Tensor, draws: Draws, sparse: float = 0.13) -> Pair:
    n = len(x)
    typical = draws.sometimes(0.05, draws.log_uniform(n, 1500, 2e4), draws.log_uniform(n, 1.5, 1500))
    typical = draws.sometimes(sparse, draws.log_uniform(n, 0.015, 1.5), typical)
    x = x.clamp_min(0) * typical / (_mean(x) + 1e-6)
    counts = draws.poisson(x)
    # A multiplier gives each count a gain of its own.
    excess = torch.log1p(draws.sometimes(0.35, draws.uniform(n, 0.1, 1), 0) / counts.clamp_min(1))
    noise = counts * torch.exp(excess.sqrt() * draws.normal(*x.shape) - excess / 2) - x
    x, noise = _detector(x, noise, draws)
    read = draws.sometimes(0.55, draws.log_uniform(n, 0.05, 2), 0) * _size(noise)
    deviation = (_size(noise) ** 2 * x.clamp_min(0) / typical + read**2).sqrt()
    return _storage(x, noise + read * _readout(x, draws), deviation, draws, logarithmic=0.04)


def coherent(x: Tensor, draws: Draws) -> Pair:
    """The speckle of radar, ultrasound and optical coherence tomography."""
    n, channels, side, _ = x.shape
    # Echoes span decades, over a floor that speckles too.
    x, floor = _optics(x, draws, 2).clamp_min(0), draws.log_uniform(n, 0.001, 0.1)
    x = (x / (x.amax((1, 2, 3), keepdim=True) + 1e-6)) ** draws.uniform(n, 1, 4) + floor
    width = draws.sometimes(0.7, draws.log_uniform(n, 0.3, 1.2), 0.1)
    looks = draws.sometimes(0.5, draws.uniform(n, 1, 5).floor(), 1)
    fields = blur(
        draws.normal(n, 8, side, side), width, draws.sometimes(0.6, draws.uniform(n, 0.1, 1.2), width)
    )
    # The receiver's own noise has not come through the aperture, so the floor may have no grain.
    white = draws.sometimes(0.5, (floor / x.mean(1, keepdim=True)).clamp_max(1), 0)
    fields = (1 - white).sqrt() * unit(fields) + white.sqrt() * draws.normal(*fields.shape)
    used = torch.arange(8, device=x.device).view(1, 8, 1, 1) < 2 * looks
    speckle = (used * fields.square()).sum(1, keepdim=True) / (2 * looks)
    return _storage(x, x * (speckle - 1).expand(-1, channels, -1, -1), x, draws, logarithmic=0.55, root=0.55)


def tomograph(x: Tensor, draws: Draws) -> Pair:
    """A slice that was reconstructed from rays."""
    n = len(x)
    x = _optics(x, draws, 1.5)
    level = draws.log_uniform(n, 0.004, 0.11) * (1 + draws.uniform(n, 0, 1.5) * blur(x, 12))
    return _storage(x, level * unit(back_projected(draws.normal(*x.shape), draws)), level, draws)


def resonance(x: Tensor, draws: Draws) -> Pair:
    """The magnitude of a complex signal that was cut off in frequency, as in MRI. Its floor stays raised."""
    n = len(x)
    down, across = (along.abs() for along in frequencies(x))
    edge = draws.sometimes(0.5, draws.uniform(n, 0.25, 0.5), 1)
    window = torch.sigmoid(draws.log_uniform(n, 10, 100) * (edge - torch.maximum(down, across)))
    x = filtered(_optics(x, draws, 1), window)
    level = draws.log_uniform(n, 0.01, 0.2)
    real, imaginary = (level * unit(filtered(draws.normal(*x.shape), window)) for _ in range(2))
    ratio = (x / level) ** 2 / 4
    bessel = (1 + 2 * ratio) * torch.special.i0e(ratio) + 2 * ratio * torch.special.i1e(ratio)
    mean = level * (torch.pi / 2) ** 0.5 * bessel
    return _storage(mean, torch.hypot(x + real, imaginary) - mean, level, draws)


def _optics(x: Tensor, draws: Draws, widest: Tensor | float) -> Tensor:
    """A blur, haze from out of focus, and a ground that takes the contrast away."""
    n = len(x)
    x = blur(x, draws.sometimes(0.75, 0.5 * (2 * widest) ** draws.uniform(n), 0.1))
    x = torch.lerp(x, blur(x, draws.log_uniform(n, 3, 12)), draws.sometimes(0.3, draws.uniform(n, 0, 0.8), 0))
    return torch.lerp(_mean(x), x, draws.sometimes(0.33, draws.log_uniform(n, 0.04, 0.7), 1))


def _detector(x: Tensor, noise: Tensor, draws: Draws) -> Pair:
    """Spreads each count: around a narrow core, along the scan, or as a colour mosaic turned grey does."""
    n = len(x)
    down, across = frequencies(x)

    def gaussian(narrowest: float, widest: float) -> Tensor:
        return torch.exp(
            -2 * (torch.pi * draws.log_uniform(n, narrowest, widest)) ** 2 * (down**2 + across**2)
        )

    core = draws.sometimes(0.5, gaussian(0.3, 1), 1)
    # A scintillator's tails hold many times the light of its core.
    outside = draws.sometimes(0.85, draws.log_uniform(n, 0.3, 20), 0)
    tails = (core + outside * gaussian(0.7, 3)) / (1 + outside)
    lag = draws.sometimes(0.8, draws.uniform(n, -0.15, 0.6), draws.uniform(n, 0.6, 0.95))
    scan = torch.where(draws.chance(n, 0.85), across, down)
    trail = 1 + draws.uniform(n, 0.4, 1) * ((1 - lag) / (1 - lag * torch.exp(-2j * torch.pi * scan)) - 1)
    kind = draws.uniform(n)
    response = torch.where(kind < 0.3, tails, torch.where(kind < 0.42, trail, 1))
    spread = torch.where(kind < 0.42, filtered(noise, response), noise)
    return filtered(x, response), torch.where(kind > 0.85, _demosaiced(noise, draws), spread)


def _demosaiced(noise: Tensor, draws: Draws) -> Tensor:
    n, _, side, _ = noise.shape
    odd = torch.arange(side, device=noise.device) % 2
    site = odd + odd[:, None]
    down, across = ((2 * torch.pi * along).cos() for along in frequencies(noise))
    green = filtered(noise * (site == 1), 1 + (down + across) / 2)
    others = noise * ((site == 0) * draws.uniform(n) + (site == 2) * draws.uniform(n))
    others = filtered(others, (1 + down) * (1 + across))
    # Some methods smooth the colours, which leaves wide blotches under the grain.
    others = blur(others, draws.sometimes(0.6, draws.uniform(n, 0.8, 2.6), 0.1))
    return draws.sometimes(0.85, green, 0) + draws.log_uniform(n, 0.2, 3) * others


def _readout(x: Tensor, draws: Draws) -> Tensor:
    """An amplifier's white noise of unit size, and the offsets or streaks of its rows or columns."""
    n, channels, side, _ = x.shape
    streaks = unit(blur(draws.normal(*x.shape), 0.1, draws.log_uniform(n, 2, 30)))
    lines = draws.sometimes(0.5, streaks, draws.normal(n, channels, side, 1))
    lines = draws.sometimes(0.5, lines, lines.mT)
    return draws.normal(*x.shape) + draws.sometimes(0.3, draws.log_uniform(n, 0.05, 0.6), 0) * lines


def _storage(
    mean: Tensor, noise: Tensor, deviation: Tensor, draws: Draws, logarithmic: float = 0, root: float = 0
) -> Pair:
    """A tone curve, a black level that cuts into the noise, coarse rounding and enlargement."""
    n = len(mean)
    curve = draws.uniform(n)
    power = torch.where(curve < logarithmic, 0.02, torch.where(draws.chance(n, root), 0.5, 1))
    lowest = torch.where(power < 1, 1e-4 * _mean(mean), -torch.inf)
    cut = (mean + noise).flatten(1)[:, ::23].sort().values
    cut = cut.gather(1, (draws.uniform(n, 0.01, 0.3).view(n, 1) * cut.shape[1]).long()).view(n, 1, 1, 1)
    clipped = draws.uniform(n) < torch.where(curve < logarithmic, 0.75, 0.12)
    black = torch.where(clipped, torch.maximum(cut, lowest), lowest)

    noisy, target = mean + noise, mean.clone()
    bent = (clipped | (power < 1)).flatten()
    if bent.any():
        deviation = deviation.expand_as(mean)[bent].clamp_min(1e-12)
        noisy[bent], target[bent] = _bent(mean[bent], noise[bent], deviation, black[bent], power[bent])
    # An image whose counts all fell elsewhere has no noise to measure by.
    size = torch.maximum(_size(noisy - target), 1e-3 * _size(target)) + 1e-12
    step = size * draws.log_uniform(n, 0.2, 1.5)
    noisy = draws.sometimes(0.25, (noisy / step).round() * step, noisy)
    pair = _enlarged(torch.cat([noisy, target], 1), draws)
    noisy, target = (_GROUND + (pair - _mean(target)) * _NOISE / size).chunk(2, 1)
    return noisy, target


def _bent(mean: Tensor, noise: Tensor, deviation: Tensor, black: Tensor, power: Tensor) -> Pair:
    """The image under a curve, and its expectation: the curve's mean over the noise's quantiles."""

    def curve(values: Tensor) -> Tensor:
        values = torch.maximum(values, black)
        return torch.where(power < 1, torch.exp(power * values.clamp_min(1e-20).log()), values)

    sample = (noise / deviation).flatten(1)[:, ::5].sort().values
    strata = F.adaptive_avg_pool1d(sample, _STRATA).view(-1, _STRATA, 1, 1, 1).unbind(1)
    noisy, expected = curve(mean + noise), sum(curve(mean + deviation * value) for value in strata) / _STRATA
    return noisy, expected + _mean(noisy - expected)


def _enlarged(pairs: Tensor, draws: Draws) -> Tensor:
    chosen = draws.chance(len(pairs), 0.1).flatten()
    if chosen.any():
        side, factor = pairs.shape[-1], float(draws.host.uniform(1.1, 2.2))
        pairs[chosen] = F.interpolate(pairs[chosen], scale_factor=factor, mode="bicubic")[..., :side, :side]
    return pairs


def _mean(x: Tensor) -> Tensor:
    return x.mean((1, 2, 3), keepdim=True)


def _size(x: Tensor) -> Tensor:
    return _mean(x.square()).sqrt()
