"""The sampler of Kadkhodaie and Simoncelli (2021), which follows a denoiser's residual."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from anynoise.errors import InputError

Denoise = Callable[[Tensor], Tensor]
Watcher = Callable[[Tensor], object]


@dataclass(frozen=True)
class Sample:
    """Where the sampler ended. Each image of the batch stops on its own.

    Attributes
    ----------
    image : Tensor
        The last iterate, with no final pass of the denoiser.
    steps : Tensor
        (batch,) updates that each image took. Equal to `max_steps` if its noise never fell far enough.
    """

    image: Tensor
    steps: Tensor


def denoise_iteratively(
    denoiser: Denoise,
    noisy: Tensor,
    *,
    final_sigma: float = 1 / 255,
    first_step: float = 0.01,
    max_steps: int = 1000,
    watch: Watcher | None = None,
) -> Sample:
    """Take small steps along the denoiser's residual until its root mean square falls to `final_sigma`.

    Parameters
    ----------
    denoiser : callable
        From a batch to a batch. A module should be in evaluation mode.
    noisy : Tensor
        (batch, channels, ...), about [0, 1].
    first_step : float
        h₀, in (0, 1]. Step t takes h₀t / (1 + h₀(t − 1)) of the residual.
    watch : callable, optional
        Called with the estimate after every step.
    """
    nothing = torch.zeros((), dtype=torch.bool, device=noisy.device)
    schedule = _Schedule(final_sigma, first_step, beta=1.0, max_steps=max_steps)
    return _follow_residual(denoiser, noisy, noisy, nothing, schedule, None, watch)


def inpaint(
    denoiser: Denoise,
    image: Tensor,
    seen: Tensor,
    *,
    first_sigma: float = 1.0,
    final_sigma: float = 0.01,
    first_step: float = 0.01,
    beta: float = 0.01,
    max_steps: int = 1000,
    seed: int = 0,
    watch: Watcher | None = None,
) -> Sample:
    """Draw the missing pixels of a batch in [0, 1] from the denoiser's implicit prior.

    Parameters
    ----------
    seen : Tensor
        Booleans that broadcast to `image`. These pixels come back exactly; the others are never read.
    first_sigma : float
        The noise to start from.
    beta : float
        In (0, 1]: how much of the noise that a step removes stays removed. 1 injects none.

    The other parameters are those of `denoise_iteratively`.
    """
    sides = zip(reversed(seen.shape), reversed(image.shape), strict=False)
    if seen.dtype != torch.bool or seen.ndim > image.ndim or any(a not in (1, b) for a, b in sides):
        raise InputError(
            f"seen must be booleans that broadcast to {tuple(image.shape)}, "
            f"not {seen.dtype} of shape {tuple(seen.shape)}."
        )
    schedule = _Schedule(final_sigma, first_step, beta, max_steps)
    generator = torch.Generator(image.device).manual_seed(seed)
    start = image.where(seen, 0.5)
    start = start + first_sigma * torch.empty_like(start).normal_(generator=generator)
    return _follow_residual(denoiser, start, image, seen, schedule, generator, watch)


@dataclass(frozen=True)
class _Schedule:
    final_sigma: float
    first_step: float
    beta: float
    max_steps: int

    def __post_init__(self) -> None:
        for name in ("first_step", "beta"):
            if not 0 < getattr(self, name) <= 1:
                raise InputError(f"{name} must be above 0 and at most 1, not {getattr(self, name)}.")

    def step(self, number: int) -> tuple[float, float]:
        """How much of the residual to take, and how much noise to inject for each unit of it."""
        size = self.first_step * number / (1 + self.first_step * (number - 1))
        return size, max((1 - self.beta * size) ** 2 - (1 - size) ** 2, 0) ** 0.5


@torch.no_grad()
def _follow_residual(
    denoiser: Denoise,
    current: Tensor,
    observed: Tensor,
    seen: Tensor,
    schedule: _Schedule,
    generator: torch.Generator | None,
    watch: Watcher | None,
) -> Sample:
    if current.ndim < 3 or not observed.is_floating_point():
        raise InputError(
            f"The sampler takes floats of shape (batch, channels, ...), not {observed.dtype} "
            f"of shape {tuple(current.shape)}."
        )
    within_image = tuple(range(1, current.ndim))
    active = torch.ones((len(current),) + (1,) * len(within_image), dtype=torch.bool, device=current.device)
    steps = torch.zeros_like(active, dtype=torch.long)
    for number in range(1, schedule.max_steps + 1):
        direction = observed.where(seen, denoiser(current)) - current
        sigma = direction.square().mean(within_image, keepdim=True).sqrt()
        # An image whose denoiser has diverged keeps its last finite iterate.
        active &= (sigma > schedule.final_sigma) & sigma.isfinite()
        if not active.any():
            break
        size, injected = schedule.step(number)
        moved = current + size * direction
        if injected:
            moved += injected * sigma * torch.empty_like(current).normal_(generator=generator)
        current = moved.where(active, current)
        steps += active
        if watch is not None:
            watch(observed.where(seen, current))
    return Sample(observed.where(seen, current), steps.flatten())
