"""The caller's own networks through the engine: tiles, shapes and the module's state."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pictures import colour_photo, rms, with_noise
from torch import nn

import anynoise
from anynoise import load_network
from anynoise.errors import ModelError
from anynoise.nn import IDF, DnCNN, NormalizationEquivariant, Restormer, SwinIR

denoise = partial(anynoise.denoise, threads=1)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def image():
    """Half dark and flat, half bright texture, so that tiles of their own would differ."""
    clean = colour_photo()[:104, :160].copy()
    clean[:, :80] = 0.05
    return with_noise(clean, 0.02).astype(np.float32)


def run_whole(network, image):
    with torch.no_grad():
        return network.eval()(torch.tensor(image).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()


def small_restormer():
    return Restormer(3, 4, blocks=(1, 1), heads=(1, 1), refinement=0)


@pytest.mark.parametrize(
    "wrapper",
    [
        {},
        {"form": "residual", "eps": 1e-2},
        {"form": "input-only"},
        {"pooling": "channel", "target_mean": 0.5, "target_std": 0.2},
        {"pooling": "local"},
    ],
)
@pytest.mark.parametrize("tile", [None, 32])
def test_tiles_share_the_whole_images_statistics(image, wrapper, tile):
    network = NormalizationEquivariant(DnCNN(3, 4, 4), **wrapper)
    assert_allclose(denoise(image, model=network, tile=tile), run_whole(network, image), atol=1e-5)


@pytest.mark.parametrize(
    "backbone", [partial(SwinIR, 3, 4, groups=1, blocks=2, heads=1), partial(IDF, width=4, iterations=3)]
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_swinir_and_idf_tile_exactly(image, backbone, wrapped):
    # In float32, IDF's cubes turn rounding into differences as large as the tolerance.
    network = (NormalizationEquivariant(backbone()) if wrapped else backbone()).double()
    whole = run_whole(network, image.astype(np.float64))
    assert_allclose(denoise(image, model=network, tile=40), whole, atol=1e-5)


def test_restormer_is_exact_whole_and_near_in_tiles(image):
    network = small_restormer()
    whole = run_whole(network, image)
    assert_allclose(denoise(image, model=network), whole, atol=1e-5)
    assert 0 < rms(denoise(image, model=network, tile=48) - whole) < 0.2 * rms(whole - image)


class TileMean(nn.Module):
    def forward(self, image):
        return image.mean((2, 3), keepdim=True).expand_as(image)


def test_tiles_that_disagree_fade_into_each_other():
    ramp = np.tile(np.linspace(0, 1, 512), (32, 1))
    row = denoise(ramp, model=TileMean(), tile=64)[0]
    assert np.ptp(row) > 0.5
    assert np.abs(np.diff(row)).max() < 1.1 * (64 / 512) / 32


@pytest.mark.parametrize("gain, offset", [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_a_wrapped_module_takes_any_units(image, gain, offset):
    network, precise = NormalizationEquivariant(small_restormer()), image.astype(np.float64)
    moved = denoise(gain * precise + offset, model=network)
    assert_allclose((moved - offset) / gain, denoise(precise, model=network), atol=1e-4)


def test_a_bare_module_sees_integers_over_their_maximum():
    squares = type("Squares", (nn.Module,), {"forward": lambda self, image: image.square_()})()
    assert denoise(np.uint8([[0, 51, 255]]), model=squares, dtype="f")[0] == pytest.approx([0, 10.2, 255])


@pytest.mark.parametrize(
    "network", [IDF(width=4, iterations=2), small_restormer(), NormalizationEquivariant(DnCNN(1, 4, 3))]
)
def test_shapes_constants_grey_and_missing_pixels(network):
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (1, 2), (2, 70, 3), (33, 1), (2, 9, 9)]:
        denoised = denoise(rng.random(shape), model=network)
        assert denoised.shape == shape
        assert np.isfinite(denoised).all()
    assert (denoise(np.full((9, 9, 3), 7, np.uint8), model=network) == 7).all()
    grey = denoise(rng.random((13, 13, 1)).repeat(3, 2), model=network)
    assert (grey == grey[..., :1]).all()
    holed = rng.random((20, 20, 3))
    holed[:3], holed[9, 9, 1] = np.nan, np.inf
    assert np.array_equal(np.isfinite(denoise(holed, model=network)), np.isfinite(holed))
    assert np.isnan(denoise(holed * np.nan, model=network)).all()


def test_the_module_is_left_as_it_was(image):
    network, threads = DnCNN(3, 4, 4).double(), torch.get_num_threads()
    network.model[0].eval()
    before = {key: value.clone() for key, value in network.state_dict().items()}
    denoise(image, model=network, threads=threads + 1)
    torch.testing.assert_close(network.state_dict(), before)
    assert (network.training, network.model[0].training, torch.get_num_threads()) == (True, False, threads)


@pytest.mark.parametrize(
    "model, message",
    [
        (nn.Conv2d(3, 3, 3), "returns that shape"),
        (nn.Conv2d(4, 3, 1), "4 channels"),
        (np.mean, "torch.nn.Module"),
    ],
)
def test_what_is_no_denoiser_is_refused(image, model, message):
    with pytest.raises(ModelError, match=message):
        denoise(image, model=model)


def test_load_network_copies_a_module():
    module = torch.nn.Conv2d(1, 1, 1)
    loaded = load_network(module)
    assert loaded is not module
    assert torch.equal(loaded.weight, module.weight)
