import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import colour_photo
from scipy.stats import kurtosis

from anynoise import AnynoiseError
from anynoise.noise import NOISES, add_noise

GREY = np.full((400, 400), 0.4)
LEVELS = dict.fromkeys(NOISES, 20) | {"poisson": 2.5, "impulse": 0.012, "speckle": 0.02, "mixture": 3}


@pytest.mark.parametrize(
    ("kind", "mean", "deviation", "excess"),
    [
        ("gaussian", 0, 20 / 255, 0),
        ("uniform", 0, 20 / 255, -1.2),
        ("laplace", 0, 20 / 255, 3),
        ("rayleigh", 1.913 * 20 / 255, 20 / 255, 0.245),
        ("spatial", 0, 20 / 255 / 3, 0),
        ("poisson", 0, 2.5 * (0.4 / 256) ** 0.5, 0),
        ("speckle", 0, 0.4 * 0.02**0.5, -1.2),
    ],
)
def test_moments(kind, mean, deviation, excess):
    noise = (add_noise(GREY, kind, LEVELS[kind]) - GREY).ravel()
    assert noise.mean() == pytest.approx(mean, abs=1e-3)
    assert noise.std() == pytest.approx(deviation, rel=0.02)
    assert kurtosis(noise) == pytest.approx(excess, abs=0.2)


def test_impulses_are_half_salt_and_half_pepper():
    noisy = add_noise(GREY, "impulse", 0.1)
    assert_allclose([(noisy == 0).mean(), (noisy == 1).mean()], 0.05, atol=0.003)


@pytest.mark.parametrize("kind", sorted(NOISES.keys() - {"jpeg"}))
def test_the_seed_decides(kind):
    first, again, other = (add_noise(colour_photo(32), kind, LEVELS[kind], seed=seed) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_lower_jpeg_quality_loses_more():
    errors = [np.std(add_noise(colour_photo(), "jpeg", quality) - colour_photo()) for quality in (10, 50, 90)]
    assert errors[0] > errors[1] > errors[2] > 0


def test_saved_means_eight_bits():
    levels = 255 * add_noise(GREY, "gaussian", 200, saved=True)
    assert_array_equal(np.unique(levels.round(3)), np.arange(256))


@pytest.mark.parametrize(
    ("image", "kind", "level"),
    [(GREY, "gauss", 5), (GREY, "mixture", 5), (GREY, "gaussian", -1), ([[1]], "gaussian", 5)],
)
def test_bad_input_is_refused(image, kind, level):
    with pytest.raises(AnynoiseError):
        add_noise(image, kind, level)
