import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pictures import colour_photo, with_noise

import anynoise
from anynoise.sampling import Denoiser

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("model", ["default", ROOT / "tests/models/files/format-1.safetensors"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_it_gives_the_engines_pixels_and_passes_gradients(model, channels):
    noisy = with_noise(colour_photo()[:37, :50, :channels], 0.05).astype(np.float32)
    batch = torch.tensor(noisy).permute(2, 0, 1)[None].requires_grad_()
    denoised = Denoiser(model)(batch, 0.05)
    assert_allclose(denoised[0].detach().permute(1, 2, 0), anynoise.denoise(noisy, model=model), atol=1e-4)
    denoised.square().sum().backward()
    assert batch.grad.abs().sum() > 0


def test_it_is_a_prior_for_deepinv():
    pytest.importorskip("deepinv", reason="deepinv needs torchvision, which the dev extra leaves out")
    example = runpy.run_path(str(ROOT / "examples/deepinv_deblurring.py"))
    assert example["after"] > example["before"] + 2
