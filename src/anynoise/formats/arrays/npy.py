"""NumPy's .npy, read and written piece by piece. It has no place for metadata."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from anynoise.formats.binary import native, piece_reader, require_size, stored_bytes
from anynoise.formats.guard import quietly
from anynoise.formats.source import Edit, Metadata, Source, UnsupportedError
from anynoise.formats.stack import Stack


class Reader(Source):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        super().__init__(path, file)
        old = npy_format.read_magic(file) == (1, 0)
        with quietly():
            header = (npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(file)
        shape, self._fortran, self._stored = header
        if self._stored.kind not in "biufc" or len(shape) < 2:
            raise UnsupportedError(f"{path}: an array of {self._stored} with shape {shape} is not an image.")
        self._start = file.tell()
        piece_ndim = 3 if len(shape) > 2 and shape[-1] <= 4 else 2
        read = piece_reader(file, self._start, shape[-piece_ndim:], self._stored)
        stack = Stack(shape, "Q" * len(shape), native(self._stored), read, piece_ndim)
        if self._fortran:  # its planes are interleaved, so it is read whole
            backwards = piece_reader(file, self._start, shape[::-1], self._stored)
            stack = replace(stack, read=lambda _: np.ascontiguousarray(backwards(0).T), piece_ndim=len(shape))
        self.stacks = [stack]

    def verify(self) -> None:
        require_size(self.file, self._start + self.stacks[0].nbytes)

    def can_rewrite(self, stacks: Sequence[Stack], name: str) -> bool:
        return True

    def rewrite(self, out: BinaryIO, stacks: Sequence[Stack], edit: Edit) -> None:
        _write(out, stacks[0], stacks[0].dtype.newbyteorder(self._stored.byteorder), self._fortran)


def _write(out: BinaryIO, stack: Stack, stored: np.dtype, fortran: bool = False) -> None:
    header = {"descr": npy_format.dtype_to_descr(stored), "fortran_order": fortran, "shape": stack.shape}
    npy_format.write_array_header_1_0(out, header)
    for piece in [stack.whole().T] if fortran else stack.pieces():
        out.write(stored_bytes(piece, stored))


def create(out: BinaryIO, stacks: Sequence[Stack], metadata: Metadata, edit: Edit) -> None:
    _write(out, stacks[0], stacks[0].dtype)
