"""The bundled U-Nets' layers in C, which need fewer operations and less memory traffic than their graphs."""

from anynoise.models.native.choosing import choose_runner

__all__ = ["choose_runner"]
