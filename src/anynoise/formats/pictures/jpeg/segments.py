"""Split a JPEG into segments, join them again, and read the metadata in them."""

import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from anynoise.formats.binary import CUT_SHORT
from anynoise.formats.guard import DamageError
from anynoise.formats.source import Edit, Metadata
from anynoise.formats.tags import exif, photoshop

APP0, APP1, APP2, APP11, APP13, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xFE
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
JFIF, ICC, PHOTOSHOP, ADOBE = b"JFIF\0", b"ICC_PROFILE\0", b"Photoshop 3.0\0", b"Adobe"
XMP = b"http://ns.adobe.com/xap/1.0/\0"
_ROOM = 65533
# Inside coded data, FF is followed by 00 or by a restart marker.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


class Segment(NamedTuple):
    marker: int
    data: bytes
    scan: bytes = b""  # the coded pixels that follow a start of scan

    @property
    def is_metadata(self) -> bool:
        return APP0 <= self.marker <= APP0 + 15 or self.marker == COMMENT

    def holds(self, marker: int, prefix: bytes) -> bool:
        return self.marker == marker and self.data.startswith(prefix)


def split(data: bytes) -> tuple[list[Segment], bytes]:
    """The segments of the first picture, and the bytes that follow its end."""
    segments: list[Segment] = []
    position = 2
    while found := _MARKER.search(data, position):
        if segments and segments[-1].marker == _START_OF_SCAN:
            segments[-1] = segments[-1]._replace(scan=data[position : found.start()])
        marker, start = data[found.end() - 1], found.end()
        if marker == _END_OF_IMAGE:
            if not any(segment.scan for segment in segments):
                raise DamageError("it holds no pixels")
            return segments, data[start:]
        position = start + max(int.from_bytes(data[start : start + 2]), 2)
        segments.append(Segment(marker, data[start + 2 : position]))
    raise DamageError(CUT_SHORT)


def join(segments: Iterable[Segment]) -> bytes:
    parts = ((struct.pack(">BBH", 0xFF, s.marker, len(s.data) + 2), s.data, s.scan) for s in segments)
    return b"".join([b"\xff\xd8", *(part for three in parts for part in three), b"\xff\xd9"])


def read_metadata(segments: list[Segment]) -> Metadata:
    metadata, profile, resources, comments = Metadata(), [], b"", []
    for segment in filter(lambda segment: segment.is_metadata, segments):
        data = segment.data
        if segment.holds(APP0, JFIF):
            units, across, down = struct.unpack(">BHH", data[7:12].ljust(5, b"\0"))
            if units in (1, 2) and across and down:
                metadata.dpi = (across, down) if units == 1 else (across * 2.54, down * 2.54)
        elif segment.holds(APP1, exif.PREFIX) and not metadata.exif:
            metadata.exif = data.removeprefix(exif.PREFIX)
        elif segment.holds(APP1, XMP) and not metadata.xmp:
            metadata.xmp = data.removeprefix(XMP)
        elif segment.holds(APP2, ICC):
            profile.append(data.removeprefix(ICC))
        elif segment.holds(APP13, PHOTOSHOP):
            resources += data.removeprefix(PHOTOSHOP)
        elif segment.marker == COMMENT:
            comments.append(data.rstrip(b"\0").decode(errors="backslashreplace"))
        elif not segment.holds(APP14, ADOBE):
            metadata.other.append(f"an APP{segment.marker - APP0} segment")
    metadata.icc = b"".join(part[2:] for part in sorted(profile))
    metadata.iptc = photoshop.iptc_of(resources)
    if photoshop.holds_more_than_iptc(resources):
        metadata.other.append("Photoshop's settings")
    if comments:
        metadata.text["Comment"] = "\n".join(comments)
    return metadata


def metadata_segments(metadata: Metadata, edit: Edit) -> list[Segment]:
    """Everything but the resolution, which belongs in the JFIF segment."""
    single = [
        ("EXIF", APP1, exif.PREFIX, exif.without_thumbnail(metadata.exif)),
        ("XMP", APP1, XMP, metadata.xmp),
        ("IPTC", APP13, PHOTOSHOP, metadata.iptc and photoshop.from_iptc(metadata.iptc)),
    ]
    for key, text in metadata.text.items():
        single.append(
            (f"text {key}", COMMENT, b"" if key == "Comment" else f"{key}: ".encode(), text.encode())
        )
    segments = []
    for name, marker, prefix, data in single:
        if len(prefix + data) > _ROOM:
            edit.note(
                f"Its {name} is too large for JPEG, and was left behind. PNG and TIFF have no such limit."
            )
        elif data:
            segments.append(Segment(marker, prefix + data))
    step = _ROOM - len(ICC) - 2
    parts = [metadata.icc[start : start + step] for start in range(0, len(metadata.icc), step)]
    if len(parts) > 255:
        edit.note("Its ICC profile is too large for JPEG, and was left behind.")
        return segments
    return segments + [Segment(APP2, ICC + bytes([n, len(parts)]) + part) for n, part in enumerate(parts, 1)]
