"""A stand-in for a `ctypes.CDLL`, which has call.c make each call in another process.

A call is the function's name as an array, the count of arguments, and each one's kind and value. An array is
its size and its bytes. The answer is every array's bytes, and the result.
"""

import ctypes
import struct
from functools import partial

import numpy as np

from anynoise.models.native.kernels import Matrix

NUMBER, ARRAY, MATRIX = range(3)
MOST_ARGUMENTS = 16
# Training's matrix for this argument is at 36 points, which its depth does not count.
POINTS = {("block_forward", 3): 36}


class EmulatedLibrary:
    """For one thread. It takes arguments as they are before `as_c`, since a pointer has no size."""

    def __init__(self, process):
        self._process = process

    def __getattr__(self, name):
        return partial(self._call, name)

    def _call(self, name, *arguments):
        assert len(arguments) <= MOST_ARGUMENTS
        arrays = []

        def array(address, size):
            arrays.append((address, ctypes.string_at(address, size)))
            return _words(size) + arrays[-1][1]

        def encoded(place, value):
            value = getattr(value, "array", value)  # A view comes wrapped.
            if isinstance(value, np.ndarray):
                start, end = np.lib.array_utils.byte_bounds(value)
                return _words(ARRAY) + array(start, end - start)
            if isinstance(value, Matrix):
                depth, width = value.depth, value.width
                weights = array(value.weights, 4 * POINTS.get((name, place), 1) * depth * width)
                return _words(MATRIX) + weights + array(value.bias, 4 * width) + _words(depth, width)
            return _words(NUMBER, int(value or 0))

        text = ctypes.create_string_buffer(name.encode())
        start = array(ctypes.addressof(text), len(text)) + _words(len(arguments))
        self._process.stdin.write(start + b"".join(encoded(*pair) for pair in enumerate(arguments)))
        self._process.stdin.flush()
        for address, before in arrays:
            after = self._process.stdout.read(len(before))
            assert len(after) == len(before), f"{name} ended the process"
            if after != before:  # An array that is given twice was written through only one of its names.
                ctypes.memmove(address, after, len(after))
        return struct.unpack("q", self._process.stdout.read(8))[0]


def _words(*numbers):
    return struct.pack(f"{len(numbers)}q", *numbers)
