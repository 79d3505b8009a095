"""Split a PNG into chunks, join them again, and read the metadata in them."""

import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from anynoise.formats.binary import CUT_SHORT
from anynoise.formats.guard import DamageError
from anynoise.formats.source import Metadata
from anynoise.formats.tags import exif

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_XMP_KEY = "XML:com.adobe.xmp"
_INCH = 0.0254
_LARGEST_INFLATED = 1 << 24
_STRUCTURE = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"fcTL", b"fdAT", b"hIST", b"iDOT"}


class Chunk(NamedTuple):
    kind: bytes
    data: bytes


def split(data: bytes) -> list[Chunk]:
    chunks: list[Chunk] = []
    start = len(SIGNATURE)
    while not chunks or chunks[-1].kind != b"IEND":
        end = start + 8 + int.from_bytes(data[start : start + 4])
        if end + 4 > len(data):
            raise DamageError(CUT_SHORT)
        chunk = Chunk(data[start + 4 : start + 8], data[start + 8 : end])
        if _checksum(chunk) != data[end : end + 4]:
            raise DamageError(f"the chunk at byte {start:,} fails its checksum")
        chunks.append(chunk)
        start = end + 4
    if chunks[0].kind != b"IHDR" or not any(chunk.kind == b"IDAT" for chunk in chunks):
        raise DamageError("it lacks a header or pixels")
    return chunks


def join(chunks: Iterable[Chunk]) -> bytes:
    parts = ((len(chunk.data).to_bytes(4), *chunk, _checksum(chunk)) for chunk in chunks)
    return b"".join([SIGNATURE, *(part for four in parts for part in four)])


def _checksum(chunk: Chunk) -> bytes:
    return zlib.crc32(chunk.data, zlib.crc32(chunk.kind)).to_bytes(4)


def read_metadata(chunks: list[Chunk]) -> Metadata:
    metadata, allowance = Metadata(), _LARGEST_INFLATED

    def inflate(packed: bytes) -> bytes:
        nonlocal allowance
        inflater = zlib.decompressobj()
        plain = inflater.decompress(packed, max(allowance, 1))
        allowance -= len(plain)
        if not inflater.eof:
            raise ValueError("cut short, or too large")
        return plain

    for kind, data in chunks:
        key, _, rest = data.partition(b"\0") if kind in (b"iCCP", b"tEXt", b"zTXt", b"iTXt") else (b"",) * 3
        try:
            if kind == b"iCCP":
                metadata.icc = inflate(rest[1:])
            elif kind == b"eXIf":
                metadata.exif = data.removeprefix(exif.PREFIX)
            elif kind == b"pHYs" and data[8:] == b"\1":
                across, down = struct.unpack(">II", data[:8])
                metadata.dpi = (across * _INCH, down * _INCH)
            elif kind in (b"tEXt", b"zTXt"):
                plain = rest if kind == b"tEXt" else inflate(rest[1:])
                metadata.text[key.decode("latin-1")] = plain.decode("latin-1")
            elif kind == b"iTXt":
                _, _, text = rest[2:].split(b"\0", 2)
                metadata.text[key.decode("latin-1")] = (inflate(text) if rest[0] else text).decode()
            elif kind not in _STRUCTURE:
                raise ValueError("no other format has a place for it")
        except (ValueError, zlib.error):
            metadata.other.append(f"the {kind.decode('latin-1')} chunk")
    metadata.xmp = metadata.text.pop(_XMP_KEY, "").encode()
    return metadata


def metadata_chunks(metadata: Metadata) -> list[Chunk]:
    chunks = [text_chunk(key, text.encode()) for key, text in metadata.text.items()]
    if metadata.icc:
        chunks.append(Chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.exif:
        chunks.append(Chunk(b"eXIf", exif.without_thumbnail(metadata.exif)))
    if metadata.xmp:
        chunks.append(text_chunk(_XMP_KEY, metadata.xmp))
    if metadata.dpi:
        per_metre = (min(round(dots / _INCH), 2**31 - 1) for dots in metadata.dpi)
        chunks.append(Chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    return chunks


def text_chunk(key: str, utf8: bytes) -> Chunk:
    if utf8.isascii() and key != _XMP_KEY:
        return Chunk(b"tEXt", key.encode("latin-1") + b"\0" + utf8.replace(b"\0", b""))
    return Chunk(b"iTXt", key.encode("latin-1") + bytes(5) + utf8.replace(b"\0", b""))
