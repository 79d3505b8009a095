import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anynoise.engine.tiling import all_of, tile_shape, tiles, widen
from anynoise.rounding import round_up
from anynoise.settings import parse_size


@given(st.tuples(st.integers(1, 5000), st.integers(1, 5000)), st.integers(60_000, 6_000_000))
def test_tiles_cover_the_plane_once_within_the_budget(shape, pixels):
    covered = np.zeros(shape, np.uint8)
    for tile in tiles(all_of(shape), tile_shape(shape, 80, 8, pixels)):
        covered[tile] += 1
        assert tile[0].start % 8 == tile[1].start % 8 == 0
        height, width = covered[widen(tile, 80, shape)].shape
        assert round_up(height, 8) * round_up(width, 8) <= pixels
    assert (covered == 1).all()


def test_a_photograph_is_cut_into_quarters_not_strips():
    assert tile_shape((3000, 4000), 80, 8, 3_900_000) == (1504, 2000)


@pytest.mark.parametrize(
    ("text", "size"), [("256MB", 256e6), ("2g", 2e9), ("1.5 GiB", 1.5 * 2**30), ("4096", 4096), (1e9, 1e9)]
)
def test_sizes(text, size):
    assert parse_size(text) == size
