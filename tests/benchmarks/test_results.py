"""What docs/results.md rests on: its measurements, its cache, and the writing of the page."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from benchmarks.results import noise2void, page
from benchmarks.results.cache import Cache
from benchmarks.results.methods import BLUR, MEAN_OF_3, Method, ours
from benchmarks.results.scoring import DEFAULT, FAST, Row, gain, overlap, score
from benchmarks.results.speed import Speed
from benchmarks.results.stars import PEAKS, SKY, StarField
from benchmarks.results.transients import DECAY, HEIGHTS, Flashes
from benchmarks.results.trials import Trial

README = Path(__file__).parents[2] / "README.md"


@pytest.fixture
def trial():
    clean = np.float32(100 + 20 * np.sin(np.mgrid[:64, :64].sum(0) / 9))
    return Trial("waves", [np.float32(np.random.default_rng(0).normal(clean, 5))], [clean])


def test_halving_the_noise_gains_6_db(trial):
    [(noisy, clean)] = trial.pairs
    assert gain((noisy + clean) / 2, noisy, clean) == pytest.approx(6.02, abs=0.01)


def test_overlap_is_intersection_over_union_at_each_images_own_threshold():
    true, found = np.array([0, 1, 1, 1, 0.0]), np.array([5, 5, 9, 9, 9.0])
    assert overlap(found, found, true) == 50


def test_spots_are_removed_for_the_peers_too(trial, tmp_path):
    trial.noisy[0][8::16, 8::16] = 5000
    kept, removed = (score(replace(trial, spots=spots), [BLUR], Cache(tmp_path)) for spots in (False, True))
    assert removed.mean(BLUR.name) > kept.mean(BLUR.name) + 10


def test_a_result_is_made_again_only_for_another_version_or_other_pixels(trial, tmp_path):
    calls = []
    method = Method("twice", "1", lambda trial: calls.append(1) or [2 * image for image in trial.noisy])
    for _ in range(2):
        assert_allclose(Cache(tmp_path).run(method, trial).images, [2 * trial.noisy[0]])
    assert len(calls) == 1
    Cache(tmp_path).run(replace(method, version="2"), trial)
    Cache(tmp_path).run(method, replace(trial, noisy=[trial.noisy[0] + 1]))
    assert len(calls) == 3


def test_our_results_are_kept_apart_by_weights_and_settings():
    assert len({ours("default").version, ours("fast").version, ours("fast", across="T").version}) == 3


def test_noise2void_hides_a_few_pixels_behind_their_neighbours():
    places = np.arange(64 * 64).reshape(1, 64, 64)
    shown, hidden = noise2void.hide(places, np.random.default_rng(0))
    assert hidden.mean() == pytest.approx(noise2void.HIDDEN_SHARE, rel=0.3)
    assert (shown[~hidden] == places[~hidden]).all()
    assert (shown[hidden] != places[hidden]).mean() > 0.95
    assert np.abs(np.subtract(divmod(shown, 64), divmod(places, 64))).max() == noise2void.RADIUS


def test_flux_is_unbiased_in_the_noisy_field_and_follows_a_loss():
    field = StarField(cells=8)
    assert_allclose(field.flux(field.trial.noisy), 100, atol=0.01)
    assert_allclose(field.flux([SKY + 50 + 0.7 * (field.trial.clean[0] - SKY)]), 70, atol=0.01)


def test_completeness_rises_with_brightness_and_a_wide_blur_costs_some():
    field = StarField()
    found = dict(zip(PEAKS, field.completeness(field.trial.noisy), strict=True))
    assert found[0.5] < 20 < found[1] < 70 < found[2] < found[5] == 100
    blurred = field.completeness([gaussian_filter(image, 3) for image in field.trial.noisy])
    assert blurred[PEAKS.index(2)] < found[2] - 10


def test_a_mean_of_three_frames_cuts_a_transient_as_arithmetic_says():
    flashes = Flashes(rounds=2)
    assert_allclose(flashes.kept(flashes.trial.noisy), 100, atol=0.01)
    assert flashes.trace_error(flashes.trial.noisy) == 100
    # The frame before the flash gets a third of it, and is one of the five that make the baseline.
    expected = 100 * ((1 + np.exp(-1 / DECAY)) / 3 - 1 / 15)
    assert_allclose(flashes.kept(MEAN_OF_3.denoise(flashes.trial)), [expected] * len(HEIGHTS), atol=2)


def test_the_page_and_the_readme_are_written_from_the_same_figures(tmp_path):
    peers = {"Tuned blur": [1.0, 1.0], "BM3D": [4.0, 6.0]}
    won = Row("Won", peers | {DEFAULT: [5.0, 9.0], FAST: [8.0, 8.0]})
    lost = Row("Lost", peers | {DEFAULT: [4.0, 5.0], FAST: [3.0, 3.0]})
    specialist = Row("Grey", {"dncnn_25": [9.0]})
    stars, transients = {"Noisy": [99.6] * len(PEAKS)}, {"Noisy": [100.0] * 5}
    scores = page.Scores(
        ["default@abc"],
        [won, lost],
        [won],
        [won],
        won,
        specialist,
        [won],
        stars,
        stars,
        transients,
        [80],
        200,
    )
    times = {"default": (10.0, 19.0), "fast": (4.0, 7.0), "OIDN": (42.0, 80.0)}
    (tmp_path / "docs").mkdir()
    shutil.copy(README, tmp_path)

    page.write(scores, Speed("a laptop", 12, 2, times, {"default": (12.0, 9.0), "fast": (5, 4)}), tmp_path)

    results, readme = ((tmp_path / name).read_text("utf-8") for name in ("docs/results.md", "README.md"))
    assert "| Won | 2 | 1.00 | 5.00 | 7.00 | **8.00** | +2.00 (+1.0 to +3.0) |" in results
    assert "- Lost: to BM3D, by 0.50 dB." in results
    assert "| `default` | 10.0 | 4.2× | 19.0 | 12.0 | 75% |" in results
    assert "| Real photographs | 1.0 |  | 5.0 | 8.0 | 7.0 |" in readme
    assert "leads on 3 of the 4 kinds" in readme
    assert "takes 10.0 s on a laptop" in readme
    assert page.HEADLINE.split(readme) == page.HEADLINE.split(README.read_text("utf-8"))
