"""The wrapper of Saied and Fleuret, which makes any network indifferent to brightness and contrast."""

import inspect
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from anynoise.errors import InputError
from anynoise.nn.statistics import Statistics, local_statistics, pooled_statistics

Form = Literal["direct", "residual", "input-only"]
Pooling = Literal["global", "channel", "local"]


class NormalizationEquivariant(nn.Module):
    """Wrap a network g so that f(a·y + b) = a·f(y) + b for every a > 0 and b.

    With m and s the mean and the deviation of each instance, and z = (y − m)/s, the forms are
    ``direct``, s·g(z) + m; ``residual``, y − s·g(z); and ``input-only``, g(z), a control that is
    not equivariant. Train through the wrapper: weights trained without it have never seen z.

    Parameters
    ----------
    backbone : torch.nn.Module
        Takes (batch, channels, ...) with 1, 2 or 3 spatial axes. Its own checkpoints load into
        the wrapper as they are.
    form : {"direct", "residual", "input-only"}
    pooling : {"global", "channel", "local"}
        Over what m and s are taken: the whole instance, as in the paper; each channel; or a
        smooth window about 24 pixels wide, so that a pixel's result depends on nearby pixels only.
    eps : float
        Added to s. The paper uses 1e-5; any value above 0 breaks equivariance for faint data.
    target_mean, target_std : float
        The mean and the deviation that the backbone sees, for weights trained on [0, 1].
    sigma_argument : str or None
        The backbone's argument that holds a noise level, if it has one. It is scaled as the
        input is, sample by sample. All other arguments pass through untouched.

    Examples
    --------
    >>> model = NormalizationEquivariant(torch.nn.Conv2d(1, 1, 3, padding=1))
    >>> y = torch.rand(2, 1, 16, 16)
    >>> torch.allclose(model(1000 * y + 7), 1000 * model(y) + 7, atol=1e-2)
    True
    """

    def __init__(
        self,
        backbone: nn.Module,
        *,
        form: Form = "direct",
        pooling: Pooling = "global",
        eps: float = 0.0,
        target_mean: float = 0.0,
        target_std: float = 1.0,
        sigma_argument: str | None = "sigma",
    ) -> None:
        super().__init__()
        for name, value, kinds in (("form", form, Form), ("pooling", pooling, Pooling)):
            if value not in get_args(kinds):
                raise InputError(f"{name} is {value!r}; choose from {', '.join(get_args(kinds))}.")
        if not (eps >= 0 and target_std > 0):
            raise InputError(f"eps must be 0 or more and target_std above 0, not {eps} and {target_std}.")
        self.backbone = backbone
        self.form, self.pooling, self.eps = form, pooling, eps
        self.target_mean, self.target_std = target_mean, target_std
        self.sigma_argument = sigma_argument
        if getattr(backbone, "reads_local_statistics", False) and pooling != "local":
            raise InputError(f"This backbone needs pooling='local', not {pooling!r}.")
        further = list(inspect.signature(backbone.forward).parameters)[1:]
        self._sigma_position = further.index(sigma_argument) if sigma_argument in further else None

    def forward(self, y: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        mean, spread, output = self._run(y, args, kwargs)
        if self.form == "direct":
            output = mean + spread * (output - self.target_mean if self.target_mean else output)
        elif self.form == "residual":
            output = y - spread * output
        return output.to(y.dtype) if y.is_floating_point() else output

    def removed(self, y: Tensor, **kwargs: Any) -> Tensor:
        """y − f(y), which the residual form has without subtracting."""
        if self.form != "residual":
            return y - self(y, **kwargs)
        _, spread, output = self._run(y, (), kwargs)
        return spread * output

    def extra_repr(self) -> str:
        return f"form={self.form!r}, pooling={self.pooling!r}, eps={self.eps}"

    def _run(self, y: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, the size of one of the backbone's units, and the backbone's output."""
        if not 3 <= y.ndim <= 5:
            raise InputError(
                f"Expected (batch, channels) and 1 to 3 spatial axes, not shape {tuple(y.shape)}."
            )
        mean, centred, spread, local = self._statistics(y.to(torch.promote_types(y.dtype, torch.float32)))
        if self.eps:
            spread = spread + self.eps
        if self.target_std != 1:
            spread = spread / self.target_std
        divisor = torch.where(spread > 0, spread, torch.inf)
        z = centred / divisor
        if self.target_mean:
            z = z + self.target_mean
        weight = next((p for p in self.backbone.parameters() if p.is_floating_point()), z)

        if self.sigma_argument in kwargs:
            name = str(self.sigma_argument)
            kwargs = {**kwargs, name: _scale_sigma(kwargs[name], divisor, weight.dtype)}
        elif (at := self._sigma_position) is not None and at < len(args):
            args = (*args[:at], _scale_sigma(args[at], divisor, weight.dtype), *args[at + 1 :])
        if getattr(self.backbone, "reads_local_statistics", False):
            kwargs = {**kwargs, "local": local}
        return mean, spread, self.backbone(z.to(weight.dtype), *args, **kwargs).to(z.dtype)

    def _statistics(self, y: Tensor) -> Statistics:
        if self.pooling == "local":
            return local_statistics(y)
        return pooled_statistics(y, first_axis=1 if self.pooling == "global" else 2)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        """Accept the bare backbone's keys too."""
        own = list(self.backbone.state_dict())
        bare = sum(prefix + key in state_dict for key in own)
        if bare > sum(f"{prefix}backbone.{key}" in state_dict for key in own):
            moved = {key: state_dict.pop(key) for key in list(state_dict) if key.startswith(prefix)}
            state_dict.update({f"{prefix}backbone.{key[len(prefix) :]}": moved[key] for key in moved})
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def _scale_sigma(sigma: Tensor | float | None, divisor: Tensor, dtype: torch.dtype) -> Tensor | None:
    """One level a sample stays a vector while s is one number a sample; otherwise it becomes a map."""
    if sigma is None:
        return None
    level = torch.as_tensor(sigma, dtype=divisor.dtype, device=divisor.device)
    shape = level.shape[1:]
    scaled = level.reshape(*level.shape, *[1] * (divisor.ndim - level.ndim)) / divisor
    if all(side == 1 for side in scaled.shape[1:]):
        scaled = scaled.reshape(-1, *shape)
    return scaled.to(dtype)
