"""SOAP (Vyas et al.): Adam, in the axes along which a weight's gradients are uncorrelated."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

_MEAN, _SQUARE = 0.95, 0.99
_TURN_EVERY = 20


class Soap(torch.optim.Optimizer):
    """A kernel has three sets of axes, for its outputs, its inputs and its taps, which keeps them small."""

    def __init__(self, weights: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__([w for w in weights if w.requires_grad], {"lr": rate, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    with torch.no_grad(), torch.autocast(weight.device.type, enabled=False):
                        shape = (*weight.shape[:2], -1) if weight.ndim > 2 else weight.shape
                        update = _direction(weight.grad.reshape(shape).squeeze(), self.state[weight])
                        if update.ndim > 1:
                            weight.mul_(1 - group["lr"] * group["weight_decay"])
                        weight.sub_(update.view(weight.shape), alpha=group["lr"])
        return loss


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    sides = gradient.shape if gradient.ndim > 1 else ()
    if not state:
        state.update(steps=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["moments"] = [gradient.new_zeros(side, side) for side in sides]
        state["axes"] = [torch.eye(side, device=gradient.device) for side in sides]
    steps = state["steps"] = state["steps"] + 1
    mean = state["mean"].lerp_(gradient, 1 - _MEAN) / (1 - _MEAN**steps)
    square = state["square"].lerp_(_turned(gradient, state["axes"]).square(), 1 - _SQUARE)
    scaled = _turned(mean, state["axes"]) / ((square / (1 - _SQUARE**steps)).sqrt() + 1e-12)
    update = _turned(scaled, [axes.T for axes in state["axes"]])

    for dimension, moment in enumerate(state["moments"]):
        rows = gradient.movedim(dimension, 0).flatten(1)
        moment.addmm_(rows, rows.T, beta=_SQUARE)
    if sides and (steps % _TURN_EVERY == 0 or steps in (1, 3, 8)) and gradient.isfinite().all():
        new = [
            torch.linalg.eigh(moment.double()).eigenvectors.to(moment.dtype) for moment in state["moments"]
        ]
        # Each new axis takes the variances of the old ones that it is made of.
        state["square"] = _turned(
            square, [(a.T @ b).square() for a, b in zip(state["axes"], new, strict=True)]
        )
        state["axes"] = new
    return update.contiguous()


def _turned(x: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Each product moves the first dimension to the end, so that they end in their own order."""
    for matrix in matrices:
        x = (x.flatten(1).T @ matrix).view(*x.shape[1:], -1)
    return x
