"""Read an EXR's channels and size, and check that it is whole.

The library's bindings give no channel types without decoding, and print their complaints to the terminal.
"""

import struct
from dataclasses import dataclass

from anynoise.formats.binary import CUT_SHORT
from anynoise.formats.guard import DamageError

_TILED, _DEEP, _MULTIPART = 0x200, 0x800, 0x1000


@dataclass(frozen=True)
class Part:
    name: str
    size: tuple[int, int]
    channels: dict[str, int]  # the type of each: 0 for integers, 1 for half, 2 for float
    tiled: bool
    deep: bool
    subsampled: bool


def _text(data: bytes, start: int) -> tuple[str, int]:
    if (end := data.find(b"\0", start)) < 0:
        raise DamageError(CUT_SHORT)
    return data[start:end].decode(), end + 1


def read_parts(data: bytes) -> tuple[list[Part], int]:
    """The parts, and where the table of the places of their chunks starts."""
    flags, position = int.from_bytes(data[4:8], "little"), 8
    parts: list[Part] = []
    while True:
        attributes = {}
        while (name := _text(data, position))[0]:
            _, position = _text(data, name[1])
            size = int.from_bytes(data[position : position + 4], "little")
            attributes[name[0]], position = data[position + 4 : position + 4 + size], position + 4 + size
        position += 1
        if not attributes:
            return parts, position
        parts.append(_part(attributes, flags))
        if not flags & _MULTIPART:
            return parts, position


def _part(attributes: dict[str, bytes], flags: int) -> Part:
    left, top, right, bottom = struct.unpack("<4i", attributes["dataWindow"])
    channels, subsampled, position = {}, False, 0
    while (name := _text(attributes["channels"], position))[0]:
        channels[name[0]], across, down = struct.unpack_from("<i4x2i", attributes["channels"], name[1])
        subsampled, position = subsampled or (across, down) != (1, 1), name[1] + 16
    kind = attributes.get("type", b"")
    return Part(
        name=attributes.get("name", b"").decode(),
        size=(bottom - top + 1, right - left + 1),
        channels=channels,
        tiled=bool(flags & _TILED) or kind == b"tiledimage",
        deep=kind.startswith(b"deep") if kind else bool(flags & _DEEP),
        subsampled=subsampled,
    )


def require_whole(data: bytes, parts: list[Part], table_at: int) -> None:
    """The table ends where the first chunk starts, and the last chunk must end within the file."""
    first, last, position = len(data) + 1, 0, table_at
    while position < first:
        offset = int.from_bytes(data[position : position + 8], "little")
        if not position + 8 <= offset < len(data):
            raise DamageError(CUT_SHORT)
        first, last, position = min(first, offset), max(last, offset), position + 8
    part = parts[0]
    if int.from_bytes(data[4:8], "little") & _MULTIPART:
        part, last = parts[int.from_bytes(data[last : last + 4], "little")], last + 4
    size_at = last + (16 if part.tiled else 4)
    if size_at + 4 + int.from_bytes(data[size_at : size_at + 4], "little") > len(data):
        raise DamageError(CUT_SHORT)
