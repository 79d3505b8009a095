"""What must never happen to a measurement that is denoised with no settings. Any warning fails a test."""

import warnings
from functools import partial

import numpy as np
import pytest
import scenes
from pictures import rms
from scenes import radius, smooth, star, white
from scipy.ndimage import gaussian_filter, uniform_filter

import anynoise

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["default", "fast"])
def denoise(request):
    return partial(anynoise.denoise, model=request.param)


@pytest.mark.parametrize("kind", ["white", "tails", "speckle"])
def test_nothing_is_drawn_in_pure_noise(denoise, kind):
    shape = 200, 232
    noise = {
        "white": white(shape),
        "tails": white(shape) + 5 * gaussian_filter(white(shape), 1.3),
        "speckle": np.log(white(shape) ** 2 + white(shape, 1) ** 2),
    }[kind]
    ours, blurred = ((a - noise.mean())[8:-8, 8:-8] for a in (denoise(noise), gaussian_filter(noise, 3)))
    assert rms(ours) < rms(blurred)
    assert abs(ours).max() < abs(blurred).max()


@pytest.mark.parametrize("level", [0.015, 0.1, 0.5])
def test_sparse_photons_are_kept_and_smoothed(denoise, level):
    counts, truth = scenes.photons(level)
    result = denoise(counts)
    for half in np.s_[:, :125], np.s_[:, 175:]:
        assert result[half].sum() == pytest.approx(counts[half].sum(), rel=0.04)
    assert rms(result - truth) < rms(gaussian_filter(counts, 3) - truth)


@pytest.mark.parametrize("directions, period, depth", [(3, 7, 2), (3, 10, 8), (2, 5.5, 4), (1, 3.7, 2)])
def test_a_lattice_is_signal(denoise, directions, period, depth):
    noisy, truth = scenes.lattice(directions, period, depth)
    assert rms(denoise(noisy) - truth) < 0.7


@pytest.mark.parametrize("peak, width", [(1000, 2.5), (50_000, 3.5)])
def test_no_box_or_ring_around_a_bright_star(denoise, peak, width):
    shape, centre = (150, 170), (71.7, 88.2)
    truth, distance = peak * star(shape, centre, width), radius(shape, centre)
    deviation = np.sqrt(1 + truth / 40)
    error = (denoise(truth + deviation * white(shape)) - truth) / deviation
    around = (distance > 4 * width) & (distance < 40)
    assert rms(error[around]) < 0.3
    # Wings that are far over the noise keep some of theirs.
    assert abs(uniform_filter(error, 3)[around & (truth < 8)]).max() < 0.8


@pytest.mark.parametrize("peak", [30, 20_000])
def test_light_beside_a_lamp_stays_positive_and_is_denoised(denoise, peak):
    shape, wall = (160, 176), np.array([0.3, 0.25, 0.28])
    distance = radius(shape, (70.2, 90.9))
    lamp = (7 - distance).clip(0, 1)[..., None]
    noisy = wall * np.random.default_rng(1).gamma(12, 1 / 12, (*shape, 1)) * (1 - lamp) + peak * lamp
    result, beside = denoise(noisy), (distance > 9) & (distance < 40)
    assert result.min() > 0
    assert rms((result - wall)[beside]) < 0.4 * rms((noisy - wall)[beside])


def fluxes(denoise, peak, width):
    """Of each star, as a share of the true one."""
    stars, centres = scenes.star_grid(width)
    result = denoise(peak * stars + white(stars.shape))
    apertures = (radius(stars.shape, centre) < max(2.5, 1.5 * width) for centre in centres)
    return np.array([result[inside].sum() / (peak * stars[inside].sum()) for inside in apertures])


@pytest.mark.parametrize("peak, width", [(80, 0.9), (3000, 1.2)])
def test_undersampled_stars_are_not_hot_pixels(denoise, peak, width):
    assert fluxes(denoise, peak, width).min() > 0.75


@pytest.mark.parametrize("peak, least", [(4, 0.8), (6, 0.92)])
def test_faint_stars_keep_their_flux(denoise, peak, least):
    assert least < np.median(fluxes(denoise, peak, 2.8)) < 1.08


def test_a_crowded_field_keeps_its_stars(denoise):
    noisy, truth = scenes.crowded_sky()
    warnings.filterwarnings("ignore", "No noise was found")
    assert rms(denoise(noisy) - truth) < 1.1 * rms(noisy - truth)


@pytest.mark.parametrize("looks", [1, 3])
def test_speckle_keeps_its_mean_and_stays_positive(denoise, looks):
    truth = np.repeat([0.002, 0.5, 0.04], 90) * np.ones((200, 1))
    truth[30:33, 40:42] = 50
    noisy = truth * np.random.default_rng(2).gamma(looks, 1 / looks, truth.shape)
    result = denoise(noisy)
    assert result.min() > 0
    for field in np.s_[80:, :72], np.s_[:, 108:162], np.s_[:, 198:]:
        assert result[field].mean() == pytest.approx(noisy[field].mean(), rel=0.03)
        assert result[field].std() < 0.5 * noisy[field].std()


def test_wide_particles_far_under_the_noise_come_out(denoise):
    shape = 288, 288
    centres = 48 + 96 * np.indices((3, 3)).reshape(2, -1).T
    truth = sum(0.18 * np.sqrt(1 - (radius(shape, centre) / 18).clip(0, 1) ** 2) for centre in centres)
    noisy, contrast = truth + white(shape), truth - truth.mean()
    result = denoise(noisy)
    assert np.vdot(result, contrast) > 0.5 * np.vdot(contrast, contrast)
    assert rms(result - truth) < rms(gaussian_filter(noisy, 5.4) - truth)


@pytest.mark.parametrize("length, turned", [(8, False), (20, True)])
def test_scan_streaks_go(denoise, length, turned):
    noisy, truth = (a.T if turned else a for a in scenes.scan_streaks(length))
    best_blur = min(rms(gaussian_filter(noisy, width) - truth) for width in (1, 1.4, 2))
    assert rms(denoise(noisy) - truth) < 0.9 * best_blur


@pytest.mark.parametrize("grain", [1, 1.7])
def test_coarse_grain_goes_everywhere(denoise, grain):
    noisy, truth = scenes.coarse_grain(grain)
    assert (denoise(noisy) - truth).reshape(4, 64, 5, 64).std((1, 3)).max() < 0.7


@pytest.mark.parametrize("period", [25, 5])
def test_a_turning_phase_costs_nothing(denoise, period):
    shape = 112, 136
    distance = radius(shape, (55, 70))
    truth, body = (distance < 48) * (3 + (smooth(shape, 6) > 0.5)), distance < 42
    phase = np.tensordot([0.9, -0.45], np.indices(shape), 1) * 2 * np.pi / period
    noisy = truth * np.exp(1j * phase) + white(shape) + 1j * white(shape, 1)
    assert rms((abs(denoise(noisy)) - truth)[body]) < 1.1 * rms((denoise(abs(noisy)) - truth)[body])
