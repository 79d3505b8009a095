"""The one path from array to array."""

from anynoise.engine.api import denoise
from anynoise.engine.arrays import denoise_array
from anynoise.engine.axes import axes_are_ambiguous, guess_axes
from anynoise.engine.settings import Settings

__all__ = ["Settings", "axes_are_ambiguous", "denoise", "denoise_array", "guess_axes"]
