"""Units do not matter, and neither do tiles."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pictures import colour_photo, with_noise

from anynoise import denoise, list_models

EXACT = [m.name for m in list_models() if (m.units, m.tiling, m.frames) == ("any", "exact", 1)]


def scene(seed, grey, white):
    """Noisy, with blown highlights and a wide constant area."""
    image = np.minimum(with_noise(colour_photo(256)[:203, :250], 0.06, seed), white)
    image[110:190, 20:130] = white
    return image[..., 1] if grey else image


scenes = st.builds(scene, st.integers(0, 99), st.booleans(), st.floats(0.55, 1))


def assert_close(result, expected, image):
    finite = np.isfinite(image)
    assert np.abs(result[finite] - expected[finite]).max() <= 1e-4 * np.ptp(image[finite])


@pytest.mark.parametrize("model", EXACT)
@given(image=scenes, exponent=st.floats(-8, 8), offset=st.floats(-1e9, 1e9) | st.floats(-3, 3))
@example(image=scene(0, False, 0.6), exponent=-8, offset=1e9)
@example(image=scene(0, True, 0.6), exponent=8, offset=-1e9)
def test_gain_and_offset_do_not_matter(model, image, exponent, offset):
    gain = 10**exponent
    shift = offset * gain * np.ptp(image)
    moved = denoise(gain * image + shift, model=model)
    assert_close((moved - shift) / gain, denoise(image, model=model), image)


@pytest.mark.parametrize("model", EXACT)
@given(image=scenes, tile=st.integers(60, 200))
def test_tiles_do_not_matter(model, image, tile):
    assert_close(denoise(image, model=model, tile=tile), denoise(image, model=model), image)


@pytest.mark.parametrize("model", EXACT)
def test_no_seam_between_a_dark_flat_half_and_a_bright_textured_one(model):
    image = np.hstack(
        [with_noise(np.full((256, 256), 10.0), 1), with_noise(4000 * colour_photo(256)[..., 0], 90)]
    )
    tiled, whole = denoise(image, model=model, tile=64), denoise(image, model=model)
    assert_close(tiled, whole, image)
    assert np.abs(tiled - whole)[:, :200].max() < 0.01


def test_tiles_agree_around_missing_pixels():
    image = with_noise(np.tile(colour_photo(256)[..., 0], (2, 3)), 0.08)
    rows, columns = np.indices(image.shape)
    image[np.hypot(rows - 230, columns - 480) < 210] = np.nan
    image[np.random.default_rng(0).random(image.shape) < 0.01] = np.inf
    assert_close(denoise(image, tile=128), denoise(image), image)


def test_a_memory_budget_and_one_thread_change_nothing():
    image = with_noise(np.tile(colour_photo(256), (2, 2, 1)), 0.08)
    assert_close(denoise(image, memory="40MB", threads=1), denoise(image), image)


@pytest.mark.parametrize(("dtype", "gain"), [("f4", 1e-36), ("f4", 1e38), ("f8", 1e-300), ("f8", 1e307)])
def test_the_ends_of_a_float_type_work(dtype, gain):
    image = with_noise(colour_photo(64), 0.06)
    assert_close(denoise((gain * image).astype(dtype)).astype(float) / gain, denoise(image), image)
