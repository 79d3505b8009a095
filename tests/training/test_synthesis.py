import numpy as np
import pytest
import torch
from pictures import colour_photo
from PIL import Image

from anynoise.models import load_model
from anynoise.models.loading import load_network
from anynoise.training.draws import Draws
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import camera, instruments, noises, scenes, specimens
from anynoise.training.synthesis.blind import MIX, SCALES, blind_pairs
from anynoise.training.synthesis.sequences import sequence_pairs

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    path = tmp_path_factory.mktemp("pictures") / "a.png"
    Image.fromarray((255 * colour_photo()).astype(np.uint8)).save(path)
    return Pictures([path], CPU, SCALES)


@pytest.mark.parametrize("row", MIX, ids=lambda row: row.noise.__name__)
def test_each_noise_is_finite_and_only_none_is_silent(pictures, row):
    draws = Draws([0], CPU)
    clean = scenes.draw(row.scenes, pictures, 40, 48, draws)
    noisy, target = row.noise(clean if row.colour_share else clean[:, :1], draws)
    assert noisy.shape == target.shape
    assert (noisy - target).isfinite().all()
    assert torch.equal(noisy, target) == (row.noise is noises.none)


@pytest.mark.parametrize("scene", [specimens.strands, specimens.packed])
def test_a_specimen_is_positive_and_has_fine_detail(pictures, scene):
    x = scene(pictures, 20, 64, Draws([0], CPU))
    assert x.shape == (20, 3, 64, 64) and x.min() > 0 and x.max() <= 1
    assert (x.diff().std((1, 2, 3)) / x.std((2, 3)).mean(1)).median() > 0.2


def test_granularity_keeps_the_ground_even_and_the_light_as_it_was():
    x = torch.where(torch.arange(96) < 48, 0.05, 0.8).expand(200, 1, 96, 96)
    ground, body = specimens.granular(x, Draws([0], CPU)).chunk(2, 3)
    assert (ground == 0.05).all() and body.mean() == pytest.approx(0.8, rel=0.02)
    assert 0.5 < (body.std((1, 2, 3)) > 0.02).float().mean() < 0.8


def test_the_shares_are_percentages():
    assert sum(row.colour_share for row in MIX) == sum(row.grey_share for row in MIX) == 100


@pytest.mark.parametrize(
    "instrument", [instruments.microscope, instruments.coherent, instruments.tomograph, instruments.resonance]
)
def test_an_instruments_target_is_the_expectation_in_dark_and_bright_parts(instrument):
    halves = torch.where(torch.arange(96) < 48, 0.05, 0.8).expand(300, 1, 96, 96)
    noisy, target = instrument(halves, Draws([0], CPU))
    noise = noisy - target
    for part in (noise[..., 12:36], noise[..., 60:84]):
        assert abs((part.mean((1, 2, 3)) / noise.std((1, 2, 3))).mean()) < 0.015


def test_detectors_range_from_white_and_sparse_to_coarse_and_streaked():
    noisy, target = instruments.counted(torch.ones(300, 1, 64, 64), Draws([0], CPU))
    noise = (noisy - target) / (noisy - target).std((2, 3), keepdim=True)
    down, across = ((noise * noise.roll(1, axis)).mean((1, 2, 3)) for axis in (2, 3))
    assert (across.abs() < 0.05).float().mean() > 0.3
    assert (down > 0.5).float().mean() > 0.1
    assert ((across > 0.4) & (down < 0.1)).any()
    assert noise.pow(3).mean((1, 2, 3)).max() > 4


def test_shot_noise_grows_as_the_root_of_the_signal():
    levels = torch.tensor([0, 0.1, 0.4]).view(1, 3, 1, 1).expand(40, 3, 48, 48)
    noisy, target = noises.shot(levels, Draws([0], CPU))
    assert not noisy[:, 0].any()
    dim, bright = ((noisy - target) / target.sqrt())[:, 1:].std((2, 3)).T
    assert (bright / dim).median() == pytest.approx(1, abs=0.05)
    assert target[:, 2].min() < 0.25 and target[:, 2].max() == 0.4


@pytest.mark.parametrize(("noise", "quiet"), [(camera.developed, 0.5), (camera.unknown, 0.62)])
def test_camera_noise_ranges_from_loud_green_to_quiet_green(noise, quiet):
    noisy, target = noise(torch.full((200, 3, 48, 48), 0.4), Draws([0], CPU))
    red, green, blue = (noisy - target).std((2, 3)).T
    shares = 2 * green / (red + blue)
    assert shares.quantile(0.1) < quiet and shares.quantile(0.9) > 0.85


def test_the_mix_follows_its_seed_and_holds_grey_patches(pictures):
    first, again, other = (
        blind_pairs(pictures, 100, 16, 3, 0.3, Draws([seed], CPU))[0] for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert 15 < (first == first[:, :1]).flatten(1).all(1).sum() < 45


@pytest.mark.parametrize("share", [0, 0.5])
def test_charts_can_be_added_to_the_mix(pictures, share):
    _, target = blind_pairs(pictures, 100, 32, 3, 0.5, Draws([0], CPU), share)
    even = sum(3 < len(patch.unique()) <= 12 for patch in target)
    assert even / 100 == pytest.approx(0.9 * share, abs=0.1)


@pytest.mark.parametrize("share", [0, 0.5])
def test_faint_spots_can_be_added_to_the_mix(pictures, share):
    _, target = blind_pairs(pictures, 100, 32, 3, 0.5, Draws([0], CPU), spot_share=share)
    on_even_ground = (target.flatten(1).amin(1) - 0.3).abs() < 1e-3
    assert on_even_ground.float().mean() == pytest.approx(0.85 * share, abs=0.1)


def test_sequences_are_scored_on_their_middle_frame(pictures):
    noisy, target = sequence_pairs(pictures, 100, 16, 7, Draws([0], CPU))
    assert (noisy - target).abs().mean((0, 2, 3)).argmin() == 3


@pytest.mark.parametrize("told", [None, torch.tensor([0.2, 0.05]).view(1, 2, 1, 1)])
@pytest.mark.parametrize("model", ["default", "fast"])
def test_the_halo_covers_everything_that_a_tile_depends_on(model, told):
    halo = load_model(model).info.halo
    y = torch.rand(1, 3, 8, 2 * halo + 40, generator=torch.Generator().manual_seed(0), requires_grad=True)
    load_network(model)(y, told=told)[..., halo + 16 : halo + 24].sum().backward()
    felt = y.grad.abs().sum((0, 1, 2)).nonzero()
    assert (felt.min(), felt.max()) == (16, 2 * halo + 23)


@pytest.mark.parametrize(("noise", "grey"), [(camera.in_camera, 0.2), (camera.unknown, 0.6)])
def test_a_cameras_own_jpeg_is_as_bright_as_its_target_unless_it_clips(noise, grey):
    noisy, target = noise(torch.full((64, 3, 64, 64), grey), Draws([0], CPU))
    assert 255 * (noisy - target).mean().abs() < 0.15


def test_unknown_grain_ranges_from_fine_to_coarse():
    noisy, target = camera.unknown(torch.full((64, 3, 64, 64), 0.5), Draws([0], CPU))
    grain = (noisy - target).mean(1)
    correlation = (grain * grain.roll(1, 2)).mean((1, 2)) / grain.square().mean((1, 2))
    assert correlation.min() < 0.3
    assert correlation.max() > 0.75


def test_a_camera_target_loses_the_pictures_faint_grain_and_keeps_its_edges():
    draws = Draws([0], CPU)
    step = torch.where(torch.arange(64) < 32, 0.2, 0.6).expand(32, 3, 64, 64)
    _, target = camera.unknown(step + draws.normal(*step.shape) / 255, draws)
    target = target * 0.6 / target[..., 40:56].mean((1, 2, 3), keepdim=True)
    assert 255 * target[..., 40:56].std() < 0.5
    assert (target[..., 32] - target[..., 31]).mean() == pytest.approx(0.4, rel=0.02)
