import numpy as np
import pytest
from pictures import colour_photo, grey_photo, with_noise
from scipy.ndimage import shift, uniform_filter1d
from skimage import data

import anynoise
from anynoise.adaptation.checking import score, sure_gain
from anynoise.adaptation.material import gather
from anynoise.adaptation.pairs import Repeats, Resynthesis, choose_pair_makers
from anynoise.inspection.opening import image_of_array
from anynoise.inspection.series import series_of
from anynoise.noise.resynthesis import measure_noise

SCENE = grey_photo(128)


@pytest.fixture(scope="module")
def network():
    return anynoise.load_network("default")


def makers(network, *images):
    materials = gather([series_of(image_of_array(image, None)) for image in images], len(images))
    return choose_pair_makers(materials, network)


def streaks(shape):
    return 3 * uniform_filter1d(with_noise(np.zeros(shape), 0.06), 9)


MOVIES = {
    "still": (with_noise([SCENE] * 2, 0.05), True),
    "shot noise": (np.random.default_rng(0).poisson([100 * SCENE**3] * 2), True),
    "streaks": (SCENE + streaks((2, 128, 128)), True),
    "drifting": (with_noise([SCENE, shift(SCENE, (0, 0.7), mode="nearest")], 0.05), False),
    "unrelated": (with_noise([SCENE, SCENE.T], 0.05), False),
    "two blank walls": (with_noise([0 * SCENE, 0 * SCENE + 0.04], 0.05), False),
    "copies": (np.stack([with_noise(SCENE, 0.05)] * 2), False),
}


@pytest.mark.parametrize("name", MOVIES)
def test_only_frames_that_repeat_a_scene_teach_by_noise2noise(network, name):
    movie, repeats = MOVIES[name]
    assert [maker.method for maker in makers(network, movie)] == ["noise2noise"] * repeats


@pytest.mark.parametrize("name", ["grass", "gravel", "brick"])
def test_a_texture_that_fills_the_image_is_not_learned_as_noise(network, name):
    assert makers(network, with_noise(getattr(data, name)()[:256, :256], 5)) == []


def test_channels_with_nothing_to_teach_are_held_to_the_starting_model(network):
    image = np.dstack([SCENE + streaks((128, 128)), with_noise(SCENE.T, 0.05)])
    patterned, plain = makers(network, image)
    assert (patterned.method, plain.method) == ("resynthesis", "")
    strips = plain.held_out(np.random.default_rng(0))
    before, after = (score(lambda y, k=k: y + k * (network(y) - y), strips) for k in (1, 1.3))
    assert np.mean(2 * (after.noise_removed - before.noise_removed) - after.removed + before.removed) < -0.05


def test_a_burst_of_separate_pictures_repeats_its_scene(network):
    burst = with_noise([colour_photo(96)] * 3, 0.05)
    assert [maker.method for maker in makers(network, *burst)] == ["noise2noise"] * 3


@pytest.mark.parametrize("frames", [1, 2])
def test_no_lesson_holds_a_held_out_pixel(network, frames):
    (maker,) = makers(network, SCENE + streaks((frames, 128, 128)))
    rng = np.random.default_rng(0)
    strip = maker.held_out(rng)[0]
    assert strip.noisy.shape == (1, 32, 128)
    assert np.isin(strip.noisy, maker.trained_on).mean() < 0.01


def test_resynthesised_noise_has_the_measured_size_and_correlation():
    noise = streaks((1, 192, 192))
    measured = measure_noise([grey_photo() + noise])
    made = measured.draw(measured.variance_in(grey_photo()[None]), np.random.default_rng(0))
    assert made.std() == pytest.approx(noise.std(), rel=0.2)
    along, down = (np.mean(made * np.roll(made, 1, axis)) / made.var() for axis in (2, 1))
    assert (along, down) == pytest.approx((8 / 9, 0), abs=0.15)


# Half the strength leaves a quarter of what could be removed; resynthesis claims only part of that.
@pytest.mark.parametrize("frames, gain", [(1, 0.07), (2, 0.22)])
def test_the_check_ranks_networks_without_a_clean_image(network, frames, gain):
    noisy = with_noise([grey_photo(256)[None]] * frames, 0.1).astype(np.float32)
    maker = Repeats([noisy]) if frames == 2 else Resynthesis([noisy[0]], measure_noise(noisy), network)
    strips = maker.held_out(np.random.default_rng(0))
    full, half, double = (score(lambda y, k=k: y + k * (network(y) - y), strips) for k in (1, 0.5, 2))
    assert sure_gain(half, full) == pytest.approx(gain, abs=0.04)
    assert sure_gain(full, half) == sure_gain(full, double) == sure_gain(full, full) == 0
