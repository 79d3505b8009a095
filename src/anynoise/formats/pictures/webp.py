"""WebP, through Pillow. A lossless file stays lossless."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from anynoise.formats.binary import CUT_SHORT
from anynoise.formats.guard import DamageError
from anynoise.formats.source import Edit, Metadata, Source
from anynoise.formats.stack import Stack, picture
from anynoise.formats.tags import exif, xmp

_HEADER_BYTES, _FRAME_HEADER_BYTES = 12, 16
_KNOWN_CHUNKS = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP "}


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start < len(data):
        size = int.from_bytes(data[start + 4 : start + 8], "little")
        if start + 8 + size > len(data):
            raise DamageError(CUT_SHORT)
        yield data[start : start + 4], data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2


class Reader(Source):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        super().__init__(path, file)
        self._data = file.read()
        end = 8 + int.from_bytes(self._data[4:8], "little")
        if end > len(self._data):
            raise DamageError(CUT_SHORT)
        chunks = list(_chunks(self._data[_HEADER_BYTES:end]))
        frames = [data for kind, data in chunks if kind == b"ANMF"]
        inner = [chunk for frame in frames for chunk in _chunks(frame[_FRAME_HEADER_BYTES:])]
        self._lossless = all(kind != b"VP8 " for kind, _ in chunks + inner)
        self._durations = [int.from_bytes(frame[12:15], "little") for frame in frames]
        self._private = [(kind, data) for kind, data in chunks if kind not in _KNOWN_CHUNKS]
        first = dict(reversed(chunks))
        self.metadata = Metadata(
            icc=first.get(b"ICCP", b""),
            exif=first.get(b"EXIF", b"").removeprefix(exif.PREFIX),
            xmp=first.get(b"XMP ", b""),
            other=[f"the {kind.decode('latin-1')} chunk" for kind, _ in self._private],
        )
        if b"VP8X" in first:
            height, width = (int.from_bytes(first[b"VP8X"][at : at + 3], "little") + 1 for at in (7, 4))
        else:
            width, height = WebPImageFile(io.BytesIO(self._data)).size
        self.stacks = [picture(self._read, (height, width), 3, np.uint8)]

    def verify(self) -> None:
        # The decoder allocates its canvas on opening, so it waits until the size has been allowed.
        self._image = image = WebPImageFile(io.BytesIO(self._data))
        size, samples = (image.height, image.width), len(image.mode)
        self.stacks = [picture(self._read, size, samples, np.uint8, frames=image.n_frames)]

    def _read(self, index: int) -> np.ndarray:
        self._image.seek(index)
        return np.asarray(self._image)

    def rewrite(self, out: BinaryIO, stacks: Sequence[Stack], edit: Edit) -> None:
        planes = list(stacks[0].regrouped(3).pieces())
        if not edit.changes_pixels:  # coding it again could only lose
            out.write(self._data)
            return
        options = {key: self._image.info[key] for key in ("loop", "background") if key in self._image.info}
        coded = _encode(planes, self.metadata, edit, self._lossless, duration=self._durations, **options)
        for kind, data in self._private:
            coded += kind + len(data).to_bytes(4, "little") + data + bytes(len(data) % 2)
        out.write(b"RIFF" + (len(coded) - 8).to_bytes(4, "little") + coded[8:])


def _encode(
    planes: list[np.ndarray], metadata: Metadata, edit: Edit, lossless: bool, **options: object
) -> bytes:
    first, *rest = (Image.fromarray(plane) for plane in planes)
    coded = io.BytesIO()
    first.save(
        coded,
        "WEBP",
        save_all=bool(rest),
        append_images=rest,
        lossless=lossless,
        quality=50 if lossless else 95,  # when lossless, this is the effort
        exact=True,
        icc_profile=metadata.icc,
        exif=exif.without_thumbnail(metadata.exif),
        xmp=xmp.with_record(metadata.xmp, edit.record),
        **options,
    )
    return coded.getvalue()


def create(out: BinaryIO, stacks: Sequence[Stack], metadata: Metadata, edit: Edit) -> None:
    # Lossy WebP always halves the colour's resolution, which the source may never have suffered.
    out.write(_encode([stacks[0].read(0)], metadata, edit, lossless=True))
