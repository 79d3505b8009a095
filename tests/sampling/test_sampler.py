import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from anynoise.errors import InputError
from anynoise.sampling import denoise_iteratively, inpaint


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def blur(image):
    return functional.avg_pool2d(image, 5, stride=1, padding=2, count_include_pad=False)


def test_steps_follow_the_schedule_and_each_image_stops_on_its_own():
    noisy = torch.tensor([1.0, 0.3, 0.05]).view(3, 1, 1, 1)
    sample = denoise_iteratively(torch.zeros_like, noisy, first_step=0.5, final_sigma=0.1)
    # The steps are 1/2, 2/3 and 3/4 of what is left.
    assert sample.steps.tolist() == [3, 2, 0]
    assert_close(sample.image.flatten(), torch.tensor([1 / 24, 0.05, 0.05]))


def test_injected_noise_leaves_one_minus_beta_h_of_the_noise():
    clean, levels = torch.full((1, 1, 200, 200), 0.5), []
    inpaint(
        lambda _: clean,
        clean,
        torch.tensor(False),
        first_step=0.5,
        beta=0.3,
        max_steps=2,
        watch=lambda image: levels.append(image.std().item()),
    )
    assert levels == pytest.approx([0.85, 0.85 * 0.8], rel=0.02)


def test_inpainting_rebuilds_a_ramp_without_reading_the_missing_pixels():
    ramp = torch.linspace(0, 1, 48).expand(1, 1, 48, 48)
    seen = torch.rand(48, 48) < 0.1
    sample = inpaint(blur, ramp.where(seen, torch.nan), seen, beta=0.1, final_sigma=0.005)
    assert torch.equal(sample.image[..., seen], ramp[..., seen])
    assert (sample.image - ramp).abs().mean() < 0.04  # Filling with grey leaves 0.23.
    assert torch.equal(inpaint(blur, ramp, seen, beta=0.1, final_sigma=0.005).image, sample.image)
    assert not torch.equal(inpaint(blur, ramp, seen, beta=0.1, final_sigma=0.005, seed=1).image, sample.image)


def test_a_diverging_denoiser_leaves_a_finite_image():
    sample = denoise_iteratively(lambda y: 1e6 * y, torch.ones(1, 1, 2, 2))
    assert sample.image.isfinite().all()
    assert sample.steps < 1000


@pytest.mark.parametrize(
    "change, word",
    [
        ({"seen": torch.ones(4, 4)}, "booleans"),
        ({"seen": torch.ones(3, 4, dtype=torch.bool)}, "broadcast"),
        ({"beta": 0}, "beta"),
        ({"image": torch.zeros(4, 4)}, "batch"),
        ({"image": torch.zeros(1, 1, 4, 4, dtype=torch.uint8)}, "floats"),
    ],
)
def test_bad_input_is_refused(change, word):
    arguments = {"image": torch.zeros(1, 1, 4, 4), "seen": torch.ones(4, 4, dtype=torch.bool)}
    with pytest.raises(InputError, match=word):
        inpaint(blur, **arguments | change)
