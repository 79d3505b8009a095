"""PyTorch networks: the wrapper and the backbones. Needs the `torch` extra."""

from anynoise.errors import needs_extra

with needs_extra("torch", "anynoise.nn"):
    from anynoise.nn.wrapper import NormalizationEquivariant

__all__ = ["NormalizationEquivariant"]
