"""Write a TIFF: every directory first, then the pixels, page by page and in any order."""

import itertools
import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tifffile import COMPRESSION, TIFF

from anynoise.formats.binary import for_codec, packed_rows, stored_bytes
from anynoise.formats.tags.ifd import ASCII, LONG, LONG8, SHORT, Directory, IfdWriter

WIDTH, LENGTH, BITS, COMPRESSION_TAG, PHOTOMETRIC_TAG, DESCRIPTION, SAMPLES = (
    256,
    257,
    258,
    259,
    262,
    270,
    277,
)
STRIP_OFFSETS, ROWS_PER_STRIP, STRIP_COUNTS, TILE_OFFSETS, TILE_COUNTS = 273, 278, 279, 324, 325
PLANAR, PREDICTOR, SAMPLE_FORMAT, HISTORY = 284, 317, 339, 37395
XMP, IPTC, PHOTOSHOP, ICC, NODATA = 700, 33723, 34377, 34675, 42113
LOSSLESS = {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
}
_FILL_ORDER = 266
# The tables and options of codecs that are never written.
_OLD_CODING = (288, 289, 292, 293, 347, *range(512, 522), 50674)
_CLASSIC_BYTES = 2**32 - 2**26


@dataclass(frozen=True)
class Coding:
    """How one page's pixels are laid out and compressed."""

    shape: tuple[int, int, int, int, int]  # separate samples, depth, length, width, interleaved samples
    dtype: np.dtype
    bits: int
    chunk: tuple[int, int, int]  # the depth, length and width of a strip or tile
    tiled: bool = False
    compression: int = COMPRESSION.NONE
    predictor: int = 1

    def _corners(self) -> Iterator[tuple[int, ...]]:
        steps = (range(0, size, step) for size, step in zip(self.shape[1:4], self.chunk, strict=True))
        return itertools.product(range(self.shape[0]), *steps)

    def describe(self, page: Directory) -> None:
        """Make a directory's tags say this, with room for the places of the segments."""
        samples = self.shape[0] * self.shape[4]
        kind = {"b": 1, "u": 1, "i": 2, "f": 3, "c": 6}[self.dtype.kind]
        page.drop(*_OLD_CODING)
        if page.get(_FILL_ORDER):
            page.put(_FILL_ORDER, SHORT, [1])
        page.put(BITS, SHORT, [self.bits] * samples)
        page.put(COMPRESSION_TAG, SHORT, [self.compression])
        if kind != 1 or page.get(SAMPLE_FORMAT):
            page.put(SAMPLE_FORMAT, SHORT, [kind] * samples)
        if self.predictor != 1 or page.get(PREDICTOR):
            page.put(PREDICTOR, SHORT, [self.predictor])
        if not self.tiled and min((*page.numbers(ROWS_PER_STRIP), self.shape[2])) != self.chunk[1]:
            page.put(ROWS_PER_STRIP, LONG, [self.chunk[1]])
        page.drop(STRIP_OFFSETS, STRIP_COUNTS, TILE_OFFSETS, TILE_COUNTS)
        blanks = [0] * sum(1 for _ in self._corners())
        for code in (TILE_OFFSETS, TILE_COUNTS) if self.tiled else (STRIP_OFFSETS, STRIP_COUNTS):
            page.put(code, LONG, blanks)

    def segments(self, pixels: np.ndarray, order: str) -> Iterator[bytes | memoryview]:
        pixels, (depth, length, width) = pixels.reshape(self.shape), self.chunk
        for sample, z, y, x in self._corners():
            chunk = pixels[sample, z : z + depth, y : y + length, x : x + width]
            if self.tiled and chunk.shape[:3] != self.chunk:
                missing = [(0, full - size) for full, size in zip(self.chunk, chunk.shape, strict=False)]
                chunk = np.pad(chunk, [*missing, (0, 0)])
            yield self._encode(for_codec(chunk.reshape(-1, *chunk.shape[2:])), order)

    def _encode(self, rows: np.ndarray, order: str) -> bytes | memoryview:
        if self.predictor != 1:
            rows = TIFF.PREDICTORS[self.predictor](rows, axis=-2)
        if self.bits != 8 * self.dtype.itemsize:
            rows = packed_rows(rows.reshape(len(rows), -1), self.bits)
        # The floating-point predictor has put the bytes in an order of its own.
        data = stored_bytes(rows, rows.dtype if self.predictor == 3 else np.dtype(order + rows.dtype.char))
        if self.compression == COMPRESSION.NONE:
            return data
        if self.compression == COMPRESSION.PACKBITS:  # its runs may not cross rows
            return TIFF.COMPRESSORS[self.compression](np.asarray(data).reshape(len(rows), -1), axis=-1)
        return TIFF.COMPRESSORS[self.compression](data)


def needs_bigtiff(pixel_bytes: int, pages: int, compressed: bool) -> bool:
    """Decided before writing, so it allows for LZW making noise half as large again."""
    return pixel_bytes * (1.5 if compressed else 1) + 512 * pages > _CLASSIC_BYTES


def segment_tags(page: Directory) -> tuple[int, int]:
    return (TILE_OFFSETS, TILE_COUNTS) if page.get(TILE_OFFSETS) else (STRIP_OFFSETS, STRIP_COUNTS)


def add_record(page: Directory, record: str) -> None:
    earlier = page.data(HISTORY).rstrip(b"\0")
    page.put(HISTORY, ASCII, b"; ".join(filter(None, [earlier, record.encode()])))


class _Slot(NamedTuple):
    offsets_at: int
    counts_at: int
    length: int


class PageWriter:
    def __init__(self, writer: IfdWriter) -> None:
        self._writer = writer
        self._slots: dict[Hashable, list[_Slot]] = defaultdict(list)

    def add(self, directory: Directory, keys: Iterable[Hashable]) -> None:
        """Write a directory. Its pixels, and those of the pages below it, come later under these keys."""
        lengths = []
        for page in directory.pages():
            lengths.append(len(page.numbers(segment_tags(page)[0])))
            for code in segment_tags(page) if lengths[-1] else ():
                page.put(code, LONG8 if self._writer.big else LONG, [0] * lengths[-1])
        self._writer.add(directory)
        for page, key, length in zip(directory.pages(), keys, lengths, strict=True):
            if length:
                offsets, counts = segment_tags(page)
                self._slots[key].append(_Slot(page.placed[offsets], page.placed[counts], length))

    def unfilled(self) -> list[Hashable]:
        return list(self._slots)

    def fill(self, key: Hashable, segments: Iterable[bytes | memoryview]) -> None:
        """Append pixels directly after the last, as ImageJ expects. A key with no directory is allowed."""
        places = [(self._writer.append(data) if len(data) else 0, len(data)) for data in segments]
        offsets, counts = zip(*places, strict=True)
        for slot in self._slots.pop(key, ()):
            numbers = struct.Struct(f"{self._writer.order}{slot.length}{'Q' if self._writer.big else 'I'}")
            self._writer.patch(slot.offsets_at, numbers.pack(*offsets))
            self._writer.patch(slot.counts_at, numbers.pack(*counts))
