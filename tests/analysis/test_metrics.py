import subprocess
import sys

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from anynoise.analysis import psnr, ssim
from anynoise.errors import InputError


@pytest.mark.parametrize("shape", [(11, 11), (40, 33), (25, 30, 3)])
@pytest.mark.parametrize("peak", [1.0, 255.0, 1e-8])
def test_scores_equal_scikit_images(shape, peak):
    rng = np.random.default_rng(0)
    clean = peak * rng.random(shape)
    noisy = clean + rng.normal(0, 0.2 * peak, shape)
    clipped = noisy.clip(0, peak)
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": peak}
    expected = structural_similarity(clipped, clean, channel_axis=2 if len(shape) == 3 else None, **wang)
    assert ssim(noisy, clean, peak=peak) == pytest.approx(expected)
    assert psnr(noisy, clean, peak=peak) == pytest.approx(
        peak_signal_noise_ratio(clean, clipped, data_range=peak)
    )
    assert psnr(noisy, clean, peak=peak, clip=False) < psnr(noisy, clean, peak=peak)


def test_integers_do_not_wrap():
    assert psnr(np.uint8([[0]]), np.uint8([[255]]), peak=255) == 0
    assert psnr(np.uint8([[9]]), np.uint8([[9]]), peak=255) == np.inf


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="shapes"):
        psnr(np.zeros((4, 4, 1)), np.zeros((4, 4)))
    with pytest.raises(InputError, match="11 or more"):
        ssim(np.zeros((10, 40)), np.zeros((10, 40)))
    with pytest.raises(InputError, match="peak"):
        psnr(np.zeros(3), np.zeros(3), peak=0)


def test_metrics_need_no_torch():
    program = "import sys; from anynoise.analysis import psnr, ssim; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
