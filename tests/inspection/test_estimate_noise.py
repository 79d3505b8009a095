from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import scenes
import xarray
from pictures import colour_photo, grey_photo, with_noise
from PIL import Image
from skimage.transform import rescale

from anynoise import AnynoiseError, estimate_noise
from anynoise.noise import add_noise
from anynoise.noise.profile import measure

SET12 = Path(__file__).parents[3] / "shared" / "data" / "clean" / "Set12"


def noise(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("clean", [grey_photo(), colour_photo()], ids=["grey", "colour"])
@pytest.mark.parametrize("sigma", [0.04, 0.2])
def test_white_noise(clean, sigma):
    found = estimate_noise(with_noise(clean, sigma))
    assert found.sigma == pytest.approx(sigma, rel=0.1)
    assert (found.correlated, found.signal_dependent, found.clipping) == (False, False, (0, 0))


@pytest.mark.skipif(not SET12.is_dir(), reason="Set12 is not part of the project")
@pytest.mark.parametrize(
    "kind, level, sigma, tolerance",
    [("gaussian", 10, 10, 0.1), ("gaussian", 50, 50, 0.1), ("spatial", 50, 50 / 3, 0.2)],
)
def test_the_median_over_set12(kind, level, sigma, tolerance):
    pictures = [np.asarray(Image.open(path))[:256, :256] / 255 for path in sorted(SET12.glob("*.png"))]
    found = [255 * estimate_noise(add_noise(picture, kind, level)).sigma for picture in pictures]
    assert np.median(found) == pytest.approx(sigma, rel=tolerance)


@pytest.mark.parametrize("gain, offset", [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_it_is_in_the_images_own_units(gain, offset):
    noisy = with_noise(grey_photo(96), 0.1)
    assert estimate_noise(gain * noisy + offset).sigma / gain == pytest.approx(
        estimate_noise(noisy).sigma, 1e-3
    )


def test_shot_noise_grows_as_the_root_of_the_signal():
    found = estimate_noise(np.random.default_rng(0).poisson(np.linspace(20, 400, 192), (192, 192)))
    assert found.signal_dependent
    assert [sigma for _, sigma in found.levels] == pytest.approx([s**0.5 for s, _ in found.levels], rel=0.05)


def test_the_brightest_band_has_a_level_even_without_cells():
    ramp = np.random.default_rng(0).poisson(np.linspace(20, 400, 192), (1, 1, 192, 192))
    profile = measure(ramp, np.ones((1, 192, 192), bool))
    assert profile.levels.shares[-1] == 0
    assert profile.scale.unit * profile.levels.sigmas[-1] == pytest.approx(390**0.5, rel=0.05)


def test_faint_noise_between_bright_stars():
    stars = 3000 * scenes.star_grid(1.2)[0]
    assert estimate_noise(stars + noise(*stars.shape)).sigma == pytest.approx(1, rel=0.25)
    assert estimate_noise(stars).sigma == 0


def test_enlarged_noise_is_correlated():
    enlarged = rescale(noise(96, 96), 2, order=3)
    found = estimate_noise(grey_photo() + 0.05 * enlarged)
    assert found.correlated
    assert min(found.correlation) > 0.5


def test_enlarged_noise_has_its_level():
    enlarged = rescale(noise(96, 96), 2, order=3)
    found = estimate_noise(grey_photo() + 0.05 * enlarged)
    assert found.sigma == pytest.approx(0.05 * enlarged.std(), rel=0.2)


@pytest.mark.parametrize(
    "scene, arguments",
    [
        *((scenes.coarse_grain, [grain]) for grain in (1, 2)),
        *((scenes.lattice, shape) for shape in ([3, 7, 2], [2, 5, 10], [1, 11, 4])),
        *((scenes.scan_streaks, [length]) for length in (6, 12, 30)),
        *((scenes.photons, [level]) for level in (0.01, 0.05, 0.4)),
    ],
)
def test_what_looks_like_signal_or_hides_under_it(scene, arguments):
    noisy, truth = scene(*arguments)
    assert estimate_noise(noisy).sigma == pytest.approx(np.std(noisy - truth), rel=0.15)


@pytest.mark.parametrize("grain", [0, 1, 2])
def test_grain(grain):
    assert estimate_noise(scenes.coarse_grain(grain)[0]).grain == pytest.approx(grain, rel=0.25, abs=0.01)


def test_correlation_has_a_direction():
    white = noise(192, 193)
    found = estimate_noise(grey_photo() + 0.04 * (white[:, 1:] + white[:, :-1]))
    assert found.correlation == pytest.approx((0.5, 0), abs=0.12)


@pytest.mark.parametrize("turned", [False, True])
def test_stripes(turned):
    noisy = np.rint(255 * grey_photo() + 10 * noise(192, 192) + 3 * noise(192, 1, seed=2))
    found = estimate_noise(noisy.T if turned else noisy)
    assert found.correlated
    assert found.stripes == pytest.approx((0, 3) if turned else (3, 0), rel=0.3)


def test_clipping():
    noisy = np.clip(np.rint(400 * with_noise(grey_photo(), 0.03) + 30), 0, 255)
    assert estimate_noise(noisy).clipping.high == pytest.approx((noisy == 255).mean())
    assert estimate_noise(np.maximum(noise(64, 64), 0)).clipping == pytest.approx((0.5, 0), abs=0.03)


def test_each_channel_has_its_own():
    found = estimate_noise(noise(3, 4, 48, 48) * np.reshape([2, 80, 5, 20], (4, 1, 1)), axes="TCYX")
    assert [channel.sigma for channel in found.channels] == pytest.approx([2, 80, 5, 20], rel=0.1)
    assert found.sigma == found.channels[1].sigma


def test_padding_hot_pixels_and_alpha_do_not_count():
    noisy = 100 + 10 * noise(128, 128)
    noisy[:40], noisy[-20:], noisy[60, ::30] = -2000, np.nan, 65535
    found = estimate_noise(np.dstack([noisy, 1000 * noise(128, 128)]), nodata=-2000, alpha=True)
    assert (found.sigma, found.clipping.low, found.channels) == (pytest.approx(10, rel=0.1), 0, ())


@pytest.mark.parametrize("image", [np.full((40, 40), 7), np.full((40, 40), np.nan), np.ones((1, 1), bool)])
def test_nothing_to_measure(image):
    assert estimate_noise(image).sigma == 0


@pytest.mark.parametrize("shape", [(1, 200), (2, 2), (5, 70), (17, 300)])
@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "c8"])
def test_any_shape_and_type(shape, dtype):
    assert 0 <= estimate_noise((100 + 10 * noise(*shape)).astype(dtype)).sigma < 13


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((0, 5)), [["a", "b"]]])
def test_what_is_no_image(image):
    with pytest.raises(AnynoiseError, match="An image"):
        estimate_noise(image)


def test_a_lazy_array_that_names_its_axes():
    huge = xarray.DataArray(
        da.random.default_rng(0).normal(0, 5, (2, 200, 64, 64), chunks=(1, 1, 64, 64)), dims=list("ctyx")
    )
    assert [channel.sigma for channel in estimate_noise(huge).channels] == pytest.approx([5, 5], rel=0.1)
