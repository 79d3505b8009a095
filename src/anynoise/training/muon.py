"""Muon for a network's inner weight matrices, with Adam for everything else."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_ADAM_SHARE = 0.15
_NARROWEST = 16


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum of each matrix.

    PyTorch's own takes no convolutions. This one also stacks matrices of one shape, since a
    small network on a GPU is bound by the number of kernels launched. It orthogonalises in `dtype`.
    """

    def __init__(
        self, network: nn.Module, rate: float, weight_decay: float, dtype: torch.dtype = torch.float32
    ) -> None:
        self.dtype = dtype
        matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, weight in network.named_parameters():
            if not weight.requires_grad:
                continue
            inner = weight.ndim > 1 and min(weight.shape[:2]) >= _NARROWEST and "head_" not in name
            (matrices[weight.shape] if inner else others).append(weight)
        groups: list[dict[str, Any]] = [{"params": alike, "orthogonal": True} for alike in matrices.values()]
        groups.append({"params": others, "orthogonal": False, "lr": _ADAM_SHARE * rate, "share": _ADAM_SHARE})
        super().__init__(groups, {"lr": rate, "weight_decay": weight_decay, "steps": 0})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                if weights := [weight for weight in group["params"] if weight.grad is not None]:
                    group["steps"] += 1
                    gradients = torch.cat([weight.grad.flatten() for weight in weights])
                    direction = self._orthogonal if group["orthogonal"] else self._adam
                    updates = (
                        direction(gradients, weights, group).flatten().split([w.numel() for w in weights])
                    )
                    if group["orthogonal"]:
                        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                    shaped = [update.view_as(weight) for update, weight in zip(updates, weights, strict=True)]
                    torch._foreach_add_(weights, shaped, alpha=-group["lr"])
        return loss

    def _average(self, name: str, weights: list[Tensor], value: Tensor, rate: float) -> Tensor:
        """A running mean for the whole group, kept with its first weight."""
        state = self.state[weights[0]]
        if name not in state:
            state[name] = torch.zeros_like(value)
        return state[name].lerp_(value, rate)

    def _orthogonal(self, gradients: Tensor, weights: list[Tensor], group: dict[str, Any]) -> Tensor:
        ahead = gradients.lerp(self._average("momentum", weights, gradients, 0.05), 0.95)
        return orthogonalise(ahead.view(len(weights), len(weights[0]), -1).to(self.dtype)).to(ahead.dtype)

    def _adam(self, gradients: Tensor, weights: list[Tensor], group: dict[str, Any]) -> Tensor:
        mean = self._average("mean", weights, gradients, 0.1) / (1 - 0.9 ** group["steps"])
        square = self._average("square", weights, gradients.square(), 0.01) / (1 - 0.99 ** group["steps"])
        return mean / (square.sqrt() + 1e-10)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near 1, by Jordan et al.'s Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    with torch.autocast(matrices.device.type, enabled=False):
        x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-20)
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
