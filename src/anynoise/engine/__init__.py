"""The one way from an image to its result."""

from anynoise.engine.api import denoise
from anynoise.engine.axes import axes_are_ambiguous, guess_axes
from anynoise.released import denoise_array
from anynoise.settings import Settings

__all__ = ["Settings", "axes_are_ambiguous", "denoise", "denoise_array", "guess_axes"]
