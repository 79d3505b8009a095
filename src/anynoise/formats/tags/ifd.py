"""The directories of tags that TIFF and EXIF are made of, read and written with their values as raw bytes.

tifffile decodes the pixels, but cannot write EXIF or GPS directories, and re-encodes what it does write.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from anynoise.formats.binary import CUT_SHORT, read_at, size_of
from anynoise.formats.guard import DamageError

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, IFD, LONG8, IFD8 = 1, 2, 3, 4, 5, 7, 13, 16, 18
_SIZES = {
    1: 1,
    2: 1,
    3: 2,
    4: 4,
    5: 8,
    6: 1,
    7: 1,
    8: 2,
    9: 4,
    10: 8,
    11: 4,
    12: 8,
    13: 4,
    16: 8,
    17: 8,
    18: 8,
}
_UNSIGNED = {BYTE: "B", SHORT: "H", LONG: "I", RATIONAL: "I", IFD: "I", LONG8: "Q", IFD8: "Q"}

SUB_IFDS, EXIF_IFD, GPS_IFD, MAKER_NOTE = 330, 34665, 34853, 37500
_POINTERS = {SUB_IFDS, 400, EXIF_IFD, GPS_IFD, 40965}
_DEEPEST = 4


class Tag(NamedTuple):
    code: int
    type: int
    data: bytes
    offset: int = 0  # where the value lay in the file it came from


@dataclass
class Directory:
    order: str  # "<" or ">"
    tags: list[Tag] = field(default_factory=list)  # a list, since a file may repeat a tag
    children: dict[int, list["Directory"]] = field(default_factory=dict)
    offset: int = 0
    next: int = 0
    next_at: int = 0  # where `next` is stored
    unreadable: list[int] = field(default_factory=list)  # pointer tags that lead nowhere
    placed: dict[int, int] = field(default_factory=dict)  # once written, where each tag's value went

    def get(self, code: int) -> Tag | None:
        return next((tag for tag in self.tags if tag.code == code), None)

    def data(self, code: int) -> bytes:
        tag = self.get(code)
        return tag.data if tag else b""

    def numbers(self, code: int) -> tuple[int, ...]:
        """An unsigned tag's values, two for each rational; nothing for any other tag."""
        tag = self.get(code)
        return _unpack(self.order, tag) if tag else ()

    def drop(self, *codes: int) -> None:
        self.tags = [tag for tag in self.tags if tag.code not in codes]

    def put(self, code: int, kind: int, value: bytes | Sequence[int]) -> None:
        """Set a tag, or its first occurrence if it is repeated."""
        if not isinstance(value, bytes):
            value = struct.pack(f"{self.order}{len(value)}{_UNSIGNED[kind]}", *value)
        if old := self.get(code):
            self.tags.remove(old)
        self.tags.insert(0, Tag(code, kind, value + b"\0" if kind == ASCII else value))

    def walk(self) -> Iterator["Directory"]:
        yield self
        for children in self.children.values():
            for child in children:
                yield from child.walk()

    def pages(self) -> Iterator["Directory"]:
        """This directory and those below it that describe pixels."""
        yield self
        for child in self.children.get(SUB_IFDS, ()):
            yield from child.pages()


def _unpack(order: str, tag: Tag) -> tuple[int, ...]:
    letter = _UNSIGNED.get(tag.type)
    if letter is None:
        return ()
    return struct.unpack(f"{order}{len(tag.data) // struct.calcsize(order + letter)}{letter}", tag.data)


class _Layout:
    """The field widths of classic TIFF or BigTIFF."""

    def __init__(self, order: str, big: bool) -> None:
        self.order, self.big = order, big
        self.pointer = struct.Struct(order + ("Q" if big else "I"))
        self.length = struct.Struct(order + ("Q" if big else "H"))
        self.entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))


class IfdReader(_Layout):
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, size_of(file)
        kinds = {b"II*\0": ("<", False), b"MM\0*": (">", False), b"II+\0": ("<", True), b"MM\0+": (">", True)}
        if (magic := read_at(file, 0, 4)) not in kinds:
            raise DamageError("it lacks a TIFF header")
        super().__init__(*kinds[magic])
        (self.first,) = self.pointer.unpack(self._bytes(self.pointer.size, self.pointer.size))

    def chain(self) -> Iterator[Directory]:
        """The top-level directories, one at a time."""
        offset, seen = self.first, set()
        while offset and offset not in seen:
            seen.add(offset)
            directory = self.read(offset)
            yield directory
            offset = directory.next

    def read(self, offset: int) -> Directory:
        # Tags may share their bytes, but a directory far larger than its file is made to exhaust memory.
        self._allowance = 4 * self.size + 4096
        return self._read(offset, {offset}, 0)

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > self.size:
            raise DamageError(CUT_SHORT)
        return read_at(self.file, offset, size)

    def _spend(self, offset: int, size: int) -> bytes:
        data = self._bytes(offset, size)
        self._allowance -= size
        if self._allowance < 0:
            raise DamageError("its tags overlap")
        return data

    def _read(self, offset: int, seen: set[int], depth: int) -> Directory:
        (length,) = self.length.unpack(self._spend(offset, self.length.size))
        start, width = offset + self.length.size, self.pointer.size
        table = self._spend(start, length * self.entry.size + width)
        directory = Directory(self.order, offset=offset, next_at=start + len(table) - width)
        (directory.next,) = self.pointer.unpack(table[-width:])
        for number, (code, kind, count, inline) in enumerate(self.entry.iter_unpack(table[:-width]), 1):
            if kind not in _SIZES:
                continue  # the standard tells readers to skip these
            size = count * _SIZES[kind]
            if size <= width:
                tag = Tag(code, kind, inline[:size], start + number * self.entry.size - width)
            else:
                (where,) = self.pointer.unpack(inline)
                tag = Tag(code, kind, self._spend(where, size), where)
            if code in _POINTERS or kind in (IFD, IFD8):
                self._follow(directory, tag, seen, depth + 1)
            else:
                directory.tags.append(tag)
        return directory

    def _follow(self, parent: Directory, tag: Tag, seen: set[int], depth: int) -> None:
        offsets, children = list(_unpack(self.order, tag)), []
        try:
            for offset in offsets:
                if offset and offset not in seen and depth <= _DEEPEST:
                    seen.add(offset)
                    children.append(self._read(offset, seen, depth))
                    if tag.code == SUB_IFDS:
                        offsets.append(children[-1].next)
        except DamageError:
            if tag.code == SUB_IFDS:
                raise
            # Editors often leave a stale pointer to EXIF, and the picture is none the worse.
            parent.unreadable.append(tag.code)
            return
        if children:
            parent.children[tag.code] = children


class IfdWriter(_Layout):
    """Appends directories and data to a new file.

    Many maker notes hold offsets counted from the start of the file, so `pinned` is put where it was.
    """

    def __init__(self, out: BinaryIO, order: str, big: bool = False, pinned: Tag | None = None) -> None:
        super().__init__(order, big)
        self.out = out
        header = b"II" if order == "<" else b"MM"
        header += struct.pack(order + "HHHQ", 43, 8, 0, 0) if big else struct.pack(order + "HI", 42, 0)
        self.end, self._link = len(header), self.pointer.size
        self.pinned = pinned if pinned and pinned.offset >= self.end else None
        self.patch(0, header)
        if self.pinned:
            self.patch(self.pinned.offset, self.pinned.data)

    def patch(self, offset: int, data: bytes | memoryview) -> None:
        self.out.seek(offset)
        self.out.write(data)

    def append(self, data: bytes | memoryview) -> int:
        offset = self._reserve(len(data))
        self.patch(offset, data)
        return offset

    def align(self) -> None:
        self.end += self.end % 2

    def _reserve(self, size: int) -> int:
        if self.pinned and self.end + size > self.pinned.offset:
            self.end = max(self.end, (self.pinned.offset + len(self.pinned.data) + 1) // 2 * 2)
        self.end += size
        return self.end - size

    def add(self, directory: Directory) -> None:
        """Write a directory as the next page of the file."""
        offset, link = self._write(directory)
        self.patch(self._link, self.pointer.pack(offset))
        self._link = link

    def _write(self, directory: Directory) -> tuple[int, int]:
        width, blanks = self.pointer.size, Directory(self.order)
        for code, children in directory.children.items():
            blanks.put(code, IFD8 if self.big else LONG, [0] * len(children))
        tags = sorted(directory.tags + blanks.tags, key=lambda tag: tag.code)
        self.align()
        table = self.length.pack(len(tags))
        offset = self._reserve(len(table) + len(tags) * self.entry.size + width)
        for tag in tags:
            where, inline = offset + len(table) + self.entry.size - width, tag.data
            if len(tag.data) > width:
                self.align()
                where = tag.offset if tag == self.pinned else self.append(tag.data)
                inline = self.pointer.pack(where)
            directory.placed.setdefault(tag.code, where)
            table += self.entry.pack(tag.code, tag.type, len(tag.data) // _SIZES[tag.type], inline)
        self.patch(offset, table + bytes(width))
        for code, children in directory.children.items():
            link = None
            for number, child in enumerate(children):
                child_offset, child_link = self._write(child)
                self.patch(directory.placed[code] + number * width, self.pointer.pack(child_offset))
                if link:
                    self.patch(link, self.pointer.pack(child_offset))
                link = child_link
        return offset, offset + len(table)


def maker_note(directory: Directory) -> Tag | None:
    return next((tag for below in directory.walk() if (tag := below.get(MAKER_NOTE))), None)


def is_camera_raw(file: BinaryIO) -> bool:
    """Whether a file with a TIFF header is a DNG, or holds a sensor's mosaic beneath a preview."""
    try:
        reader = IfdReader(file)
        first, *below = reader.read(reader.first).pages()
    except DamageError:
        return False
    dng_version, photometric, colour_filter_array = 50706, 262, (32803,)
    return bool(first.get(dng_version)) or any(d.numbers(photometric) == colour_filter_array for d in below)
