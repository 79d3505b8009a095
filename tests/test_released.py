"""What 0.1.0 listed in `__all__` is still there, and the adapters work."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose

import anynoise
from anynoise.engine import Settings, denoise_array
from anynoise.models import load_model
from anynoise.models.native import take_over

RELEASED = {
    "anynoise": "AnynoiseError AnynoiseWarning __version__ adapt denoise denoise_file "
    "estimate_noise list_models load_network",
    "anynoise.adaptation": "Adaptation adapt",
    "anynoise.analysis": "difficulty equivariance_defect error_against_difficulty euler_ratio "
    "jacobian_filters overlap psnr psnr_split ssim",
    "anynoise.batch": "denoise_file",
    "anynoise.engine": "Settings axes_are_ambiguous denoise denoise_array guess_axes",
    "anynoise.formats": "FORMATS MAX_PIXELS Edit Format Metadata NotAnImageError Source Stack "
    "UnsupportedError format_by_suffix identify open_image split_suffix",
    "anynoise.formats.tiff": "Reader create",
    "anynoise.formats.zarr": "Reader create",
    "anynoise.inspection": "estimate_noise",
    "anynoise.models": "Model ModelInfo list_models load_model",
    "anynoise.models.native": "take_over",
    "anynoise.nn": "IDF DnCNN FDnCNN NEArch NormalizationEquivariant Restormer SEArch SwinIR",
    "anynoise.noise": "NOISES NoiseEstimate add_noise",
    "anynoise.report": "Report",
    "anynoise.sampling": "Denoiser Sample denoise_iteratively inpaint",
    "anynoise.training": "train",
}


@pytest.mark.parametrize("package", RELEASED)
def test_every_released_name_is_listed_and_loads(package):
    module = import_module(package)
    for name in RELEASED[package].split():
        assert name in module.__all__
        assert getattr(module, name) is not None


def test_settings_keep_their_order():
    settings = Settings("fast", 0.5, True, "T", -1, "float32", 64, "1GB", 1, "cpu")
    assert (settings.colour_only, settings.nodata, settings.tile, settings.device) == (True, -1, 64, "cpu")


def test_neighbours_that_are_handed_over_help_as_in_a_stack():
    movie = np.random.default_rng(0).normal(size=(5, 32, 40))
    near = {step: movie[1 + step] for step in (-1, 1, 2, 3)}
    expected = anynoise.denoise(movie, axes="TYX", across="T", model="fast")[1]
    assert_allclose(denoise_array(movie[1], "YX", Settings("fast"), neighbours=near), expected, atol=1e-5)


def test_take_over_leaves_a_graph_whole():
    assert take_over(b"graph", load_model("fast").info) == (b"graph", None)
