"""PNG: imagecodecs codes the pixels, at any depth, and every other chunk is copied as it is."""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from anynoise.formats.binary import for_codec, packed_rows
from anynoise.formats.guard import DamageError
from anynoise.formats.pictures.png.animation import canvases
from anynoise.formats.pictures.png.chunks import (
    Chunk,
    join,
    metadata_chunks,
    read_metadata,
    split,
    text_chunk,
)
from anynoise.formats.source import PALETTE_NOTE, Edit, Metadata, Source, UnsupportedError
from anynoise.formats.stack import Stack, picture
from anynoise.formats.tags import exif

_HEADER = struct.Struct(">IIBBBBB")
_PALETTE = 3
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by number of samples
_SAMPLES = {0: 1, 2: 3, _PALETTE: 3, 4: 2, 6: 4}
_ADAM7 = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
# Apple's index into the old pixel data, and signatures over it.
_STALE_CHUNKS = (b"iDOT", b"dSIG", b"caBX")
_CHUNK_BYTES = 1 << 24


class Reader(Source):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        super().__init__(path, file)
        self._chunks = split(file.read())
        self._first = dict(reversed(self._chunks))
        width, height, self._bits, self._type, _, _, self._interlace = _HEADER.unpack(self._first[b"IHDR"])
        if self._type not in _SAMPLES:
            raise DamageError(f"there is no colour type {self._type}")
        self._controls = [data for kind, data in self._chunks if kind == b"fcTL" and b"acTL" in self._first]
        kinds = [kind for kind, _ in self._chunks]
        # An animation may have a still picture, for viewers that cannot play it, which is not a frame of it.
        self._poster = not self._controls or kinds.index(b"IDAT") < kinds.index(b"fcTL")
        frames = len(self._controls) + self._poster
        self._animation: list[np.ndarray] = []
        if frames > 1 and self._bits < 8 and self._type != _PALETTE:
            raise UnsupportedError(
                f"{path}: a {self._bits}-bit animated PNG. Save its frames as a TIFF stack."
            )
        transparent = b"tRNS" in self._first and self._type in (0, 2, _PALETTE)
        # One colour stands for "transparent". It is given as alpha, and put back on writing.
        self._keyed = transparent and self._type != _PALETTE and frames == 1
        self._samples = _SAMPLES[self._type] + transparent
        if self._type == _PALETTE:
            self._bits = 8
            self.notes.append(PALETTE_NOTE)
            self.copy_if_unchanged = True
        dtype = {1: np.bool_, 16: np.uint16}.get(self._bits, np.uint8)
        read = self._read_frame if frames > 1 else self._read_still
        self.stacks = [picture(read, (height, width), self._samples, dtype, frames=frames, bits=self._bits)]
        self.metadata = read_metadata(self._chunks)

    def _read_still(self, _: int) -> np.ndarray:
        data = join(chunk for chunk in self._chunks if chunk.kind in _PIXEL_CHUNKS)
        try:
            import imagecodecs
        except ModuleNotFoundError:  # Machines for training often have Pillow alone, which cuts deep colour.
            if self._bits == 8 or (self._bits, self._samples) == (16, 1):
                from PIL.PngImagePlugin import PngImageFile

                mode = "I;16" if self._bits == 16 else ("L", "LA", "RGB", "RGBA")[self._samples - 1]
                return np.asarray(PngImageFile(io.BytesIO(data)).convert(mode))
            raise
        pixels = imagecodecs.png_decode(data)
        if self._bits == 1:
            return pixels > 0
        return pixels // (255 // (2**self._bits - 1)) if self._bits < 8 else pixels

    def _read_frame(self, index: int) -> np.ndarray:
        if not self._animation:
            stack = self.stacks[0]
            self._animation = list(
                canvases(self._chunks, np.zeros(stack.piece_shape, stack.dtype), self._decode)
            )
        return self._animation[index]

    def _decode(self, coded: bytes, width: int, height: int) -> np.ndarray:
        import imagecodecs

        header = Chunk(b"IHDR", struct.pack(">II", width, height) + self._first[b"IHDR"][8:])
        colours = [chunk for chunk in self._chunks if chunk.kind in (b"PLTE", b"tRNS")]
        return imagecodecs.png_decode(join([header, *colours, Chunk(b"IDAT", coded), Chunk(b"IEND", b"")]))

    def rewrite(self, out: BinaryIO, stacks: Sequence[Stack], edit: Edit) -> None:
        stack = stacks[0].regrouped(self.stacks[0].piece_ndim)
        height, width = stack.piece_shape[:2]
        colour_type = self._type if self._keyed else _COLOUR_TYPES[self._samples]
        chunks = [Chunk(b"IHDR", _HEADER.pack(width, height, self._bits, colour_type, 0, 0, self._interlace))]
        pixels_due = True
        for chunk in self._chunks[1:-1]:
            if chunk.kind == b"IDAT" and pixels_due:
                chunks += self._pixel_chunks(stack)
                pixels_due = False
            elif kept := self._carried(chunk, edit):
                chunks.append(kept)
        out.write(join([*chunks, text_chunk("History", edit.record.encode()), Chunk(b"IEND", b"")]))

    def _carried(self, chunk: Chunk, edit: Edit) -> Chunk | None:
        kind, data = chunk
        if kind == b"caBX":
            edit.note("Its content credentials were dropped: they sign the old file.")
        if kind in (b"IDAT", b"fcTL", b"fdAT", *_STALE_CHUNKS) or (kind == b"tRNS" and not self._keyed):
            return None
        if kind == b"eXIf" and edit.changes_pixels:
            return Chunk(kind, exif.without_thumbnail(data))
        if kind == b"sBIT" and not self._keyed:
            return Chunk(kind, data.ljust(self._samples, b"\x08"))
        if self._type == _PALETTE and kind in (b"PLTE", b"hIST"):
            return None
        if self._type == _PALETTE and kind == b"bKGD":
            colour = self._first[b"PLTE"][3 * int.from_bytes(data) :][:3]
            return Chunk(kind, struct.pack(">3H", *colour)) if len(colour) == 3 else None
        return chunk

    def _pixel_chunks(self, stack: Stack) -> Iterator[Chunk]:
        height, width = stack.piece_shape[:2]
        sequence = 0
        for number, plane in enumerate(stack.pieces()):
            if number >= self._poster:
                # Frames were composed on reading, so each now replaces the whole canvas.
                delay = self._controls[number - self._poster][20:24]
                yield Chunk(b"fcTL", struct.pack(">5I4s2x", sequence, width, height, 0, 0, delay))
                sequence += 1
            if self._keyed:
                plane = _with_colour_key(plane, np.frombuffer(self._first[b"tRNS"], ">u2"), self._bits)
            for data in _encode(plane, self._bits, self._interlace):
                yield Chunk(b"fdAT", sequence.to_bytes(4) + data) if number else Chunk(b"IDAT", data)
                sequence += number > 0


def _with_colour_key(plane: np.ndarray, key: np.ndarray, bits: int) -> np.ndarray:
    """Give transparent pixels the key's colour, and move opaque pixels that landed on it by one level."""
    key = key & (2**bits - 1)
    colours, clear = plane[..., :-1].astype(np.uint16 if bits == 16 else np.uint8), plane[..., -1] == 0
    colours[(colours == key).all(-1), -1] ^= 1
    colours[clear] = key
    return colours


def _encode(plane: np.ndarray, bits: int, interlace: int = 0) -> list[bytes]:
    """The compressed pixel stream, in parts that each fit a chunk."""
    import imagecodecs

    def deflated(part: np.ndarray) -> bytes:
        if bits < 8:  # filtered byte by byte, exactly as an 8-bit grey picture is
            part = packed_rows(part.reshape(len(part), -1), bits)
        # On a photograph these take half the time of trying every filter and match, and give a smaller file.
        paeth, runs = imagecodecs.PNG.FILTER.PAETH, imagecodecs.PNG.STRATEGY.RLE
        coded = imagecodecs.png_encode(for_codec(part), filter=paeth, strategy=runs)
        return b"".join(data for kind, data in split(bytes(coded)) if kind == b"IDAT")

    if interlace:
        passes = (plane[top::down, left::across] for top, left, down, across in _ADAM7)
        stream = zlib.compress(b"".join(zlib.decompress(deflated(p)) for p in passes if p.size), 3)
    else:
        stream = deflated(plane)
    return [stream[start : start + _CHUNK_BYTES] for start in range(0, len(stream), _CHUNK_BYTES)]


def create(out: BinaryIO, stacks: Sequence[Stack], metadata: Metadata, edit: Edit) -> None:
    (stack,) = stacks
    plane, samples = stack.read(0), stack.size("S")
    bits = 8 * plane.itemsize
    if plane.dtype == bool:
        plane, bits = (plane, 1) if samples == 1 else (plane * np.uint8(255), 8)
    header = _HEADER.pack(stack.size("X"), stack.size("Y"), bits, _COLOUR_TYPES[samples], 0, 0, 0)
    pixels = [Chunk(b"IDAT", data) for data in _encode(plane, bits)]
    record = text_chunk("History", edit.record.encode())
    out.write(
        join([Chunk(b"IHDR", header), *metadata_chunks(metadata), *pixels, record, Chunk(b"IEND", b"")])
    )
