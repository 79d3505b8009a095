"""Image files as lazy stacks with axes and metadata, and back.

    with open_image(path) as source:
        planes = source.stacks[0].as_planes()
        first = planes.read(0)

To add a format, add a row to `table.FORMATS` and a module with a `Reader` (see `source.Source`).
One that does not lie in one file also names its `storage`, a module like `single_file`.
"""

from anynoise.formats.opening import MAX_PIXELS, NotAnImageError, identify, open_image
from anynoise.formats.source import Edit, Metadata, Source, UnsupportedError
from anynoise.formats.stack import Stack
from anynoise.formats.table import FORMATS, Format, format_by_suffix, split_suffix

__all__ = [
    "FORMATS",
    "MAX_PIXELS",
    "Edit",
    "Format",
    "Metadata",
    "NotAnImageError",
    "Source",
    "Stack",
    "UnsupportedError",
    "format_by_suffix",
    "identify",
    "open_image",
    "split_suffix",
]
