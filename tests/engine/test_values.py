"""Types, ranges and missing pixels come back as they went in."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import colour_photo, decibels, grey_photo, rms, with_noise

from anynoise import AnynoiseError, AnynoiseWarning, denoise


@pytest.fixture(scope="module")
def counts():
    return np.rint(with_noise(7000 + 600 * grey_photo(), 12))


@pytest.mark.parametrize(
    ("dtype", "gain", "offset", "tolerance"),
    [
        ("uint16", 1, 0, 0.51),
        ("float32", 1e-8, 0, 0.06),
        ("float32", 1e8, 0, 0.06),
        ("int16", 3, -21900, 0.18),
        ("float64", 1 / 600, 1e9, 0.06),
        ("uint32", 1, 4e9, 0.51),
        ("int64", 1, -1e15, 0.7),
    ],
)
def test_the_same_picture_in_any_units(counts, dtype, gain, offset, tolerance):
    result = denoise((gain * counts + offset).astype(dtype))
    assert result.dtype == dtype
    assert_allclose((result.astype(float) - offset) / gain, denoise(counts), atol=tolerance, rtol=0)


def test_integers_are_rounded_and_saturated():
    image = np.clip(with_noise(400 * grey_photo() - 60, 25), 0, 255).astype(np.uint8)
    fractions = denoise(image, dtype="float32")
    assert fractions.max() > 255.5
    assert (fractions % 1 != 0).mean() > 0.9
    assert_array_equal(denoise(image), np.clip(np.rint(fractions), 0, 255))


@pytest.mark.parametrize("dtype", ["uint64", "int64", "uint32", "int8"])
def test_the_top_of_an_integer_type_does_not_wrap(dtype):
    top = np.iinfo(dtype).max
    image = np.where(np.random.default_rng(0).random((32, 32)) < 0.8, top, top // 2 + top // 4).astype(dtype)
    assert denoise(image).min() > top // 2


def test_low_counts_warn_of_rounding_and_keep_their_mean_as_floats():
    image = np.minimum(np.random.default_rng(0).poisson(2 * grey_photo()), 5).astype(np.uint8)
    with pytest.warns(AnynoiseWarning, match="--dtype float32"):
        denoise(image)
    assert denoise(image, dtype="float32").mean() == pytest.approx(image.mean(), rel=0.03)


@pytest.mark.filterwarnings("error")
def test_an_ordinary_image_gives_no_warning(counts):
    denoise(counts.astype(np.uint16))


def test_a_grey_scan_saved_as_rgb_stays_grey():
    result = denoise(np.repeat(with_noise(grey_photo(100), 0.1)[..., None], 3, 2))
    assert_array_equal(result, result[..., [1, 2, 0]])


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((40, 50), np.float32),
        np.full((40, 50), 7, np.uint8),
        np.full((40, 50), 2**62 + 1, np.int64),
        np.broadcast_to([0.1, 0.7, 1e5 / 3], (40, 50, 3)),
        np.full((40, 50), np.nan),
        np.random.default_rng(0).random((40, 50)) < 0.5,
    ],
)
def test_constants_and_one_bit_images_are_unchanged(image):
    assert_array_equal(denoise(image), image, strict=True)


@pytest.mark.filterwarnings("error")
def test_nan_and_inf_stay_and_do_not_spread():
    whole = with_noise(grey_photo(256), 0.08)
    image = whole.copy()
    image[40, 40], image[60, 30], image[50, 70] = np.nan, np.inf, -np.inf
    image[:8], image[:, :8] = np.nan, np.nan
    result, missing = denoise(image), ~np.isfinite(image)
    assert_array_equal(result[missing], image[missing])
    assert np.isfinite(result[~missing]).all()
    # The noise is measured from fewer pixels, which moves every result a little. Nothing else may.
    assert rms((result - denoise(whole))[128:, 128:]) < 2e-4
    told, told_whole = (denoise(each, noise=0.08, grain=0)[128:, 128:] for each in (image, whole))
    assert_allclose(told, told_whole, atol=1e-5)


@pytest.mark.parametrize(("shape", "padding"), [("disc", -2000), ("frame", 0)])
def test_padding_is_exact_and_leaves_no_rim(shape, padding):
    clean = 200 + 600 * grey_photo()
    whole = np.rint(with_noise(clean, 40)).astype(np.int16)
    offsets = np.abs(np.indices(clean.shape) - 95.5)
    distance = np.hypot(*offsets) if shape == "disc" else offsets.max(0)
    inside, rim = distance < 75, (distance < 75) & (distance > 71)
    image = np.where(inside, whole, padding).astype(np.int16)
    result, unpadded = denoise(image, nodata=padding), denoise(whole)
    assert_array_equal(result == padding, image == padding)
    assert decibels((result - clean)[inside], (unpadded - clean)[inside]) < 0.3
    assert abs((result - unpadded)[rim].mean()) < 2
    assert decibels((result - clean)[rim], (unpadded - clean)[rim]) < 1.5


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint8", 100), ("int16", 100), ("float16", 100), ("uint8", 0)]
)
def test_no_valid_pixel_lands_on_nodata(dtype, nodata):
    image = np.clip(with_noise(np.full((96, 96), nodata or -12), 9), 0, 255).astype(dtype)
    assert_array_equal(denoise(image, nodata=nodata) == nodata, image == nodata)


def test_float32_nodata_matches_its_decimal():
    image = with_noise(grey_photo(64), 0.05).astype(np.float32)
    image[:20] = -9999.9
    expected = denoise(np.where(image < -9000, np.nan, image))
    assert_array_equal(denoise(image, nodata=np.float64(-9999.9))[20:], expected[20:])


def test_masked_pixels_are_missing():
    pixels = np.rint(with_noise(1000 * grey_photo(64) + 500, 40)).astype(np.uint16)
    pixels[10:30, 10:30] = 65535
    result = denoise(np.ma.masked_equal(pixels, 65535))
    assert_array_equal(result.mask, pixels == 65535)
    assert_allclose(result.data, denoise(pixels, nodata=65535), atol=1)
    assert result.dtype == np.uint16


def test_nan_cannot_become_an_integer():
    with pytest.raises(AnynoiseError, match="uint8 cannot hold"):
        denoise(np.array([[1.0, np.nan]]), dtype="uint8")


def test_complex_keeps_its_type_and_phase():
    clean = (1 + grey_photo()) * np.exp(1j * np.linspace(0, 6, 192))
    image = (with_noise(clean.real, 0.1, 1) + 1j * with_noise(clean.imag, 0.1, 2)).astype(np.complex64)
    result = denoise(image)
    assert result.dtype == np.complex64
    assert rms(np.angle(result / clean)) < rms(np.angle(image / clean)) / 2


def test_float16_near_its_limit_stays_finite():
    clean = 58000 + 7400 * grey_photo()
    image = np.minimum(with_noise(clean, 600), 65504).astype(np.float16)
    result = denoise(image)
    assert result.dtype == np.float16
    assert rms(result - clean) < rms(image - clean) / 1.5


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float64", "int64"])
def test_strength_zero_returns_the_input(dtype):
    image = (255 * colour_photo(40)).astype(dtype)
    result = denoise(image, strength=0)
    assert_array_equal(result, image, strict=True)
    assert not np.shares_memory(result, image)


def test_the_change_is_proportional_to_strength():
    image = with_noise(colour_photo(96), 0.08)
    change = denoise(image) - image
    for strength in (0.25, 0.5, 0.75):
        assert_allclose(denoise(image, strength=strength) - image, strength * change, atol=1e-9)


@pytest.mark.parametrize("strength, colour", [(0.25, 1), (1, 0.5), (0, 0.5)])
def test_colour_strength_is_for_the_colour_alone(strength, colour):
    image, luma = with_noise(colour_photo(64), 0.08), [0.299, 0.587, 0.114]
    whole, part = denoise(image) - image, denoise(image, strength=strength, colour_strength=colour) - image
    assert_allclose(part @ luma, strength * whole @ luma, atol=1e-6)
    assert_allclose(np.diff(part), colour * np.diff(whole), atol=1e-6)


def test_colour_only_leaves_the_luma():
    clean, luma = colour_photo(96), [0.299, 0.587, 0.114]
    image = with_noise(clean, 0.08)
    result = denoise(image, colour_only=True)
    assert_allclose(result @ luma, image @ luma, atol=1e-6)
    assert rms(np.diff(result - clean)) < rms(np.diff(image - clean)) / 2
    assert_array_equal(denoise(image[..., 0], colour_only=True), image[..., 0])
