import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from anynoise.noise.filters import padded, quantile


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "constant"])
@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 12), st.integers(0, 12))
def test_padding_is_numpys(mode, height, width, rows, columns):
    pixels = np.random.default_rng(0).random((2, height, width), np.float32)
    expected = np.pad(pixels, [(0, 0), (rows, rows), (columns, columns)], mode)
    assert_array_equal(padded(pixels, rows, columns, mode), expected, strict=True)


@given(st.integers(1, 40), st.floats(0, 1))
def test_quantiles_are_numpys(count, share):
    values = np.random.default_rng(0).random((count, 3))
    for shares in (share, (0, share, 1)):
        assert_allclose(quantile(values, shares), np.quantile(values, shares))
