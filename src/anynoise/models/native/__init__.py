"""The bundled U-Nets' layers in C, which need fewer operations and less memory traffic than their graphs."""

from anynoise.released import take_over

__all__ = ["take_over"]
