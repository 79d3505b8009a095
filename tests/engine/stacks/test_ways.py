"""Each kind of stack gets the way that suits it, and keeps what its planes differ by."""

import logging
from functools import partial

import numpy as np
import pytest
from pictures import decibels, grey_photo, rms, spots, with_noise
from scipy.ndimage import gaussian_filter, map_coordinates

import anynoise
from anynoise.engine.stacks import ways
from anynoise.noise.profile import Profile

denoise = partial(anynoise.denoise, model="fast", threads=1)


def field(shape, size, seed=0):
    blurred = gaussian_filter(np.random.default_rng(seed).normal(size=shape), size, mode="wrap")
    return (blurred - blurred.mean()) / blurred.std()


def gain(noisy, clean, **keywords):
    return decibels(denoise(noisy) - clean, denoise(noisy, **{"across": "T"} | keywords) - clean)


def test_spikes_keep_their_height_and_their_frame(caplog):
    cell, firing = spots((32, 32), [(16, 16)], 10), np.arange(60) % 9 == 4
    clean = 10 + 30 * cell * (1 + 0.3 * firing[:, None, None])
    with caplog.at_level(logging.INFO, "anynoise"):
        result = denoise(np.random.default_rng(0).poisson(clean).astype(float), across="T")
    trace = ((result - np.median(result, 0)) * cell).sum((1, 2)) / (9 * cell**2).sum()
    assert trace[firing].mean() == pytest.approx(1, abs=0.1)
    assert abs(trace[np.roll(firing, 1)].mean()) < 0.08
    assert caplog.messages == [f"Across T, {ways.COMPONENTS}."]


def test_a_quiet_band_stays_quiet_beside_noisy_ones():
    curves = field((3, 24), (0, 2), seed=1)
    clean = np.tensordot(curves.T, field((3, 48, 48), (0, 2, 2)), 1)
    levels = np.geomspace(0.05, 1, 24)[:, None, None]
    noisy = clean + levels * with_noise(0 * clean, 1, seed=2)
    errors = (denoise(noisy, axes="CYX", across="C") - clean) / levels
    assert max(map(rms, errors)) < 0.9
    assert rms(errors[-1]) < 0.2


def test_turning_and_zooming_are_followed():
    scene, grid = field((128, 128), 1.2), np.add.outer(1j * np.arange(-32, 32), np.arange(-32, 32))
    views = [grid * np.exp((0.01 + 0.02j) * t) + 1.7 * t + 64 + 64j for t in range(-2, 3)]
    clean = np.array([map_coordinates(scene, (view.imag, view.real)) for view in views])
    assert gain(with_noise(clean, 0.4, seed=1), clean) > 2


def test_a_second_axis_helps_further():
    clean = np.tensordot(field((12, 2), (1, 0), seed=1), field((2, 4, 32, 32), (0, 3, 1.5, 1.5)), 1)
    noisy = with_noise(clean, 1, seed=2)
    one, both = (denoise(noisy, axes="TZYX", across=across) - clean for across in ("T", "ZT"))
    assert decibels(one, both) > 1


def test_blocks_leave_no_seam(small_blocks):
    clean = np.stack([grey_photo(128)[:24]] * 64)
    errors = denoise(with_noise(clean, 0.1), across="T") - clean
    assert max(map(rms, errors)) < 0.025
    assert max(map(rms, errors.T.reshape(16, -1))) < 0.03


def test_hot_pixels_and_column_offsets_go_and_peaks_stay():
    rng = np.random.default_rng(0)
    clean = np.stack([20 + 60 * spots((64, 64), [(20, 20), (44, 40)], 5)] * 12)
    pattern = 200.0 * (rng.random((64, 64)) < 0.004) + rng.normal(0, 2, 64)
    noisy = rng.poisson(clean) + pattern
    noisy[5, 9, 50] += 2000
    errors = denoise(noisy, across="T", outliers="remove", stripes="columns") - clean
    assert rms(errors) < 1.3
    assert np.abs(errors).max() < 20


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, shape: 0.05 * rng.standard_t(2.5, shape),
        lambda rng, shape: rng.normal(0, 0.1, shape[1:]) + rng.normal(0, 0.05, shape),
        lambda rng, shape: rng.normal(0, 0.1, shape)[np.arange(shape[0]) // 2],
    ],
    ids=["heavy tails", "a fixed pattern", "doubled planes"],
)
def test_odd_noise_does_no_worse_than_plane_by_plane(noise):
    clean = np.stack([gaussian_filter(grey_photo(64), 2)] * 8)
    assert gain(clean + noise(np.random.default_rng(0), clean.shape), clean) > -0.3


def walking_spots(rng):
    places = rng.uniform(12, 52, (6, 2)) + rng.normal(0, 3, (8, 6, 2)).cumsum(0)
    clean = np.array([0.3 * spots((64, 64), some, 3.5) for some in places])
    return rng.normal(clean, 0.1), clean


def one_odd_plane(rng):
    clean = np.zeros((16, 48, 48))
    clean[2] = 3 * grey_photo(48)
    return rng.normal(clean, 0.1), clean


def few_photons(rng):
    clean = np.stack([0.04 * grey_photo(40)] * 30)
    return rng.poisson(clean).astype(float), clean


def unlike_planes_with_grain(rng):
    clean = grey_photo(192).reshape(3, 64, 3, 64).swapaxes(1, 2).reshape(9, 64, 64)
    return clean + 0.1 * field(clean.shape, (0, 0.7, 0.7)), clean


@pytest.mark.parametrize("stack", [walking_spots, one_odd_plane, few_photons, unlike_planes_with_grain])
def test_a_scene_that_misleads_merging_does_no_worse_than_plane_by_plane(stack):
    assert gain(*stack(np.random.default_rng(0))) > -0.3


def test_a_given_noise_overrides_the_measured_one():
    clean = np.stack([grey_photo(40)] * 8)
    noisy = with_noise(clean, 0.1)
    assert rms(denoise(noisy, across="T", noise=0.1) - clean) < 0.04
    assert rms(denoise(noisy, across="T", noise=0.005) - noisy) < 0.02


@pytest.mark.parametrize("across", [None, "T"])
def test_the_rician_floor_goes(across):
    clean = np.stack([np.where(np.arange(64) < 32, 1.5, 6.0) + np.zeros((64, 1))] * 6)
    noisy = np.hypot(with_noise(clean, 1), with_noise(0 * clean, 1, seed=1))
    assert noisy[..., 4:28].mean() > 1.8
    result = denoise(noisy, across=across, rician=True)
    assert result[..., 4:28].mean() == pytest.approx(1.5, abs=0.12)
    assert result[..., 36:].mean() == pytest.approx(6, abs=0.05)


def test_a_complex_image_has_no_floor():
    with pytest.raises(anynoise.AnynoiseError, match="magnitudes"):
        denoise(np.zeros((8, 8), complex), rician=True)


def test_stuck_pixels_go_from_planes_that_have_no_other_noise(monkeypatch):
    monkeypatch.setattr(Profile, "noisy", 0.0)
    truth = np.stack([0.2 + 0.6 * grey_photo(96)] * 4)
    chance = np.random.default_rng(0).random(truth.shape)
    noisy = np.where(chance < 0.06, chance < 0.03, truth)
    assert np.std(anynoise.denoise(noisy, across="T") - truth) < 0.2 * np.std(noisy - truth)
