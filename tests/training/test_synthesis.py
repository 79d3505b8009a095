import numpy as np
import pytest
import torch
from pictures import colour_photo
from PIL import Image

from anynoise.models import load_model
from anynoise.models.rebuilding import load_network
from anynoise.training.dice import Dice
from anynoise.training.pictures import Pictures
from anynoise.training.synthesis import camera, noises, scenes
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
    dice = Dice([0], CPU)
    clean = scenes.draw(row.scenes, pictures, 40, 48, dice)
    noisy, target = row.noise(clean if row.colour_share else clean[:, :1], dice)
    assert noisy.shape == target.shape
    assert (noisy - target).isfinite().all()
    assert torch.equal(noisy, target) == (row.noise is noises.none)


def test_the_mix_follows_its_seed_and_holds_grey_patches(pictures):
    first, again, other = (blind_pairs(pictures, 100, 16, 3, Dice([seed], CPU))[0] for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert 15 < (first == first[:, :1]).flatten(1).all(1).sum() < 45


def test_sequences_are_scored_on_their_middle_frame(pictures):
    noisy, target = sequence_pairs(pictures, 100, 16, 7, Dice([0], CPU))
    assert (noisy - target).abs().mean((0, 2, 3)).argmin() == 3


@pytest.mark.parametrize("model", ["default", "fast"])
def test_the_halo_covers_everything_that_a_tile_depends_on(model):
    halo = load_model(model).info.halo
    y = torch.rand(1, 3, 8, 2 * halo + 40, generator=torch.Generator().manual_seed(0), requires_grad=True)
    load_network(model)(y)[..., halo + 16 : halo + 24].sum().backward()
    felt = y.grad.abs().sum((0, 1, 2)).nonzero()
    assert (felt.min(), felt.max()) == (16, 2 * halo + 23)


def test_a_cameras_own_jpeg_is_as_bright_as_its_target():
    grey = torch.full((64, 3, 64, 64), 0.2)
    noisy, target = camera.in_camera(grey, Dice([0], torch.device("cpu")))
    assert 255 * (noisy - target).mean().abs() < 0.15
