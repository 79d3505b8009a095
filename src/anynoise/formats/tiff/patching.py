"""Copy a microscope's own kind of TIFF byte for byte, and write the new pixels over the old."""

from collections.abc import Sequence
from typing import BinaryIO

from tifffile import COMPRESSION

from anynoise.formats.binary import copy_range, size_of, stored_bytes
from anynoise.formats.stack import Stack
from anynoise.formats.tags.ifd import Tag
from anynoise.formats.tiff.series import Pages


def is_possible(pages: Pages) -> bool:
    key = pages.key
    plain = key.compression == COMPRESSION.NONE and key.predictor == key.fillorder == 1 and not key.is_tiled
    whole_bytes = key.dtype is not None and key.bitspersample == 8 * key.dtype.itemsize
    return plain and whole_bytes and pages.palette is None and sum(key.databytecounts) == key.nbytes


def patch(
    file: BinaryIO,
    out: BinaryIO,
    found: Sequence[Pages],
    stacks: Sequence[Stack],
    description: Tag | None,
    xml: bytes,
) -> None:
    copy_range(file, out, 0, size_of(file))
    if description and xml:
        out.seek(description.offset)
        # The padding goes inside the root element: some readers know OME-XML by its last letters.
        body, closing, rest = xml.rpartition(b"</")
        out.write(body.ljust(len(description.data.rstrip(b"\0")) - len(closing + rest)) + closing + rest)
    for pages, stack in zip(found, stacks, strict=True):
        key = pages.key
        if pages.series.is_truncated:
            places = [[(key.dataoffsets[0] + index * key.nbytes, key.nbytes)] for index in range(stack.count)]
        else:  # looked up now, since tifffile's file is in use once pieces are being read
            places = [
                list(zip(p.dataoffsets, key.databytecounts, strict=True))
                for p in map(pages.page, range(stack.count))
            ]
        for piece, strips in zip(stack.pieces(), places, strict=True):
            data = stored_bytes(pages.signed_chroma(piece), stack.dtype.newbyteorder(key.parent.byteorder))
            for offset, size in strips:
                out.seek(offset)
                out.write(data[:size])
                data = data[size:]
