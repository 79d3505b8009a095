"""Exact reads, and arrays stored as plain bytes. Nothing is mapped, so memory holds one piece at a time."""

import math
import os
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from anynoise.formats.guard import DamageError

CUT_SHORT = "the file is truncated"
_COPY_BYTES = 1 << 22


def size_of(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)


def require_size(file: BinaryIO, size: int) -> None:
    if (found := size_of(file)) < size:
        raise DamageError(f"{CUT_SHORT} ({found:,} bytes of {size:,})")


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    data = file.read(size)
    if len(data) != size:
        raise DamageError(CUT_SHORT)
    return data


def copy_range(file: BinaryIO, out: BinaryIO, start: int, stop: int) -> None:
    for offset in range(start, stop, _COPY_BYTES):
        out.write(read_at(file, offset, min(_COPY_BYTES, stop - offset)))


def piece_reader(
    file: BinaryIO, offset: int, piece_shape: tuple[int, ...], stored: np.dtype
) -> Callable[[int], np.ndarray]:
    """Read pieces that lie end to end from `offset`, giving them in the machine's byte order."""

    def read(index: int) -> np.ndarray:
        raw = np.empty(math.prod(piece_shape) * stored.itemsize, np.uint8)
        file.seek(offset + index * raw.size)
        if file.readinto(raw) != raw.size:  # type: ignore[attr-defined]
            raise DamageError(CUT_SHORT)
        piece = raw.view(stored).reshape(piece_shape)
        return piece if stored.isnative else piece.byteswap(inplace=True).view(native(stored))

    return read


def native(dtype: np.dtype) -> np.dtype:
    return np.dtype(dtype.newbyteorder("=").name) if dtype.kind in "biufc" else dtype


def stored_bytes(piece: np.ndarray, stored: np.dtype) -> memoryview:
    """The bytes of a piece in a file's byte order, without a copy if it is in that order already."""
    return np.ascontiguousarray(piece, stored).reshape(-1).view(np.uint8).data


def for_codec(pixels: np.ndarray) -> np.ndarray:
    """Contiguous, with the usual strides even on axes of length 1, which imagecodecs checks too."""
    return np.ascontiguousarray(pixels).reshape(-1).reshape(pixels.shape)


def packed_rows(rows: np.ndarray, bits: int) -> np.ndarray:
    """Pack rows of unsigned values into `bits` each, high bit first, each row padded to whole bytes."""
    big_endian = np.ascontiguousarray(rows, f">u{rows.dtype.itemsize}")
    digits = np.unpackbits(big_endian.view(np.uint8), axis=1).reshape(*rows.shape, -1)
    return np.packbits(digits[..., -bits:].reshape(len(rows), -1), axis=1)
