"""TIFF and its kinds. tifffile finds the series and decodes them; the directories are copied tag by tag."""

from anynoise.formats.tiff.creating import create
from anynoise.formats.tiff.reading import Reader

__all__ = ["Reader", "create"]
