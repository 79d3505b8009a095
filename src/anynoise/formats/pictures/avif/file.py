"""AVIF: imagecodecs codes stills at any depth; Pillow reads the metadata, and codes animations."""

import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from anynoise.formats.binary import for_codec
from anynoise.formats.guard import quietly
from anynoise.formats.pictures.avif import boxes as avif_boxes
from anynoise.formats.source import Edit, Metadata, Source, UnsupportedError
from anynoise.formats.stack import Stack, picture
from anynoise.formats.tags import exif, xmp

_QUALITY, _LOSSLESS, _SPEED = 95, 100, 8
_SRGB = (1, 13, 6)  # primaries, transfer and matrix, as CICP numbers them
_IDENTITY, _BT2020 = 0, 9
_GEOMETRY = (b"pasp", b"clap", b"irot", b"imir")
# A viewer obeys these boxes, and not the orientation in EXIF.
_TURNS = {
    2: [(b"imir", b"\1")], 3: [(b"irot", b"\2")], 4: [(b"imir", b"\0")],
    5: [(b"irot", b"\1"), (b"imir", b"\0")], 6: [(b"irot", b"\3")],
    7: [(b"irot", b"\3"), (b"imir", b"\0")], 8: [(b"irot", b"\1")],
}  # fmt: skip


class Reader(Source):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        super().__init__(path, file)
        self._data = file.read()
        boxes = avif_boxes.properties(self._data)
        first = dict(reversed(boxes))
        self._geometry = [(kind, first[kind]) for kind in _GEOMETRY if kind in first]
        flags = first.get(b"av1C", bytes(3))[2]
        self._bits = 8 if not flags & 0x40 else 12 if flags & 0x20 else 10
        coded = [data for kind, data in boxes if kind == b"colr" and data.startswith(b"nclx")]
        self._colours = struct.unpack_from(">3H", coded[0], 4) if coded else _SRGB
        with quietly():
            self._image = image = AvifImageFile(io.BytesIO(self._data))
        if image.n_frames > 1 and self._bits > 8:
            raise UnsupportedError(
                f"{path}: a {self._bits}-bit animated AVIF. Save its frames as a TIFF stack."
            )
        self._durations = [0] * image.n_frames
        self._samples = len(image.mode)
        if image.n_frames == 1 and flags & 0x10:  # monochrome
            self._samples = 1 + image.mode.endswith("A")
        dtype, size = np.uint8 if self._bits == 8 else np.uint16, (image.height, image.width)
        self.stacks = [
            picture(self._read, size, self._samples, dtype, frames=image.n_frames, bits=self._bits)
        ]
        self.metadata = Metadata(
            icc=image.info.get("icc_profile", b""),
            exif=image.info.get("exif", b"").removeprefix(exif.PREFIX),
            xmp=image.info.get("xmp", b""),
        )
        if self._colours[0] > 2 or self._colours[1] not in (1, 2, 6, 13):
            self.metadata.other.append("its wide-gamut or HDR colour space")
        self._has_gain_map = b"tmap" in dict(avif_boxes.split(self._data))[b"ftyp"]

    def _read(self, index: int) -> np.ndarray:
        if self._image.n_frames == 1:
            return imagecodecs.avif_decode(self._data)
        self._image.seek(index)
        frame = np.asarray(self._image)
        self._durations[index] = self._image.info["duration"]
        return frame

    def rewrite(self, out: BinaryIO, stacks: Sequence[Stack], edit: Edit) -> None:
        planes = list(stacks[0].regrouped(self.stacks[0].piece_ndim).pieces())
        if not edit.changes_pixels:  # coding it again could only lose
            out.write(self._data)
            return
        if self._has_gain_map:
            edit.note("Its HDR gain map was left behind.")
        if len(planes) == 1:
            out.write(_encode(planes[0], self._bits, self._colours, self._geometry, self.metadata, edit))
            return
        first, *rest = (Image.fromarray(plane) for plane in planes)
        coded = io.BytesIO()
        first.save(
            coded, "AVIF", save_all=True, append_images=rest, duration=self._durations, quality=_QUALITY,
            subsampling="4:4:4", speed=_SPEED, icc_profile=self.metadata.icc, exif=self.metadata.exif,
            xmp=xmp.with_record(self.metadata.xmp, edit.record),
        )  # fmt: skip
        out.write(avif_boxes.without_timestamps(coded.getvalue()))


def _encode(
    plane: np.ndarray,
    bits: int,
    colours: tuple[int, ...],
    geometry: list[avif_boxes.Box],
    metadata: Metadata,
    edit: Edit,
) -> bytes:
    primaries, transfer, matrix = colours
    options: dict[str, Any] = {"level": _LOSSLESS}  # only lossless files store RGB without a matrix
    if matrix != _IDENTITY:
        options = {"level": _QUALITY, "matrix": _BT2020 if matrix == _BT2020 else _SRGB[2]}
    coded = imagecodecs.avif_encode(
        for_codec(plane), speed=_SPEED, bitspersample=bits, pixelformat="yuv444",
        primaries=primaries, transfer=transfer, numthreads=2, **options,
    )  # fmt: skip
    profile = [(b"colr", b"prof" + metadata.icc)] if metadata.icc else []
    tags, packet = exif.without_thumbnail(metadata.exif), xmp.with_record(metadata.xmp, edit.record)
    return avif_boxes.with_metadata(bytes(coded), profile + geometry, tags, packet)


def create(out: BinaryIO, stacks: Sequence[Stack], metadata: Metadata, edit: Edit) -> None:
    geometry = _TURNS.get(exif.orientation(metadata.exif), [])
    out.write(_encode(stacks[0].read(0), 8, _SRGB, geometry, metadata, edit))
