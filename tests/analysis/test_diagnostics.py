import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from anynoise import analysis
from anynoise.errors import InputError
from anynoise.nn import NEArch, NormalizationEquivariant, SwinIR


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def box_blur(image):
    return functional.avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)


def test_defect_is_zero_only_for_equivariant_maps():
    image = torch.rand(3, 1, 16, 16, dtype=torch.float64)
    assert analysis.equivariance_defect(box_blur, image).max() < 1e-12
    assert analysis.equivariance_defect(lambda y: y**2, image).min() > 0.05


def test_defect_draws_the_papers_gains_and_offsets():
    ones = torch.ones(1, 1, 2, 2, dtype=torch.float64)
    # Returning zero leaves ‖b‖ / (‖b‖ + τ), which a large τ turns into |b|.
    mean_offset = analysis.equivariance_defect(torch.zeros_like, ones, draws=2000, tau=2e6) * 1e6
    assert mean_offset.item() == pytest.approx(0.125, rel=0.05)
    # Adding one leaves |1 − a|.
    mean_gain = analysis.equivariance_defect(lambda y: y + 1, ones, draws=2000, tau=2e6) * 1e6
    assert mean_gain.item() == pytest.approx(0.25, rel=0.05)


def test_filters_of_a_blur_are_its_kernel():
    with torch.no_grad():
        filters = analysis.jacobian_filters(box_blur, torch.rand(1, 2, 9, 9), [(1, 4, 6), (0, 0, 0)])
    expected = torch.zeros(2, 2, 9, 9)
    expected[0, 1, 3:6, 5:8], expected[1, 0, :2, :2] = 1 / 9, 1 / 4
    assert_close(filters, expected)


def test_euler_ratio_is_the_distance_from_degree_one():
    image = torch.rand(2, 1, 8, 8)
    assert_close(analysis.euler_ratio(lambda y: y**3, image).float(), torch.full((2,), 2.0))
    assert analysis.euler_ratio(lambda y: box_blur(y - 0.5 * y.flip(-1)).relu(), image).max() < 1e-6


def test_only_a_wrapped_transformer_is_an_affine_filter():
    bare = SwinIR(width=4, groups=1, blocks=2, heads=1).double().eval()
    image = torch.rand(1, 1, 16, 16, dtype=torch.float64)
    for network, equivariant in ((NormalizationEquivariant(bare), True), (bare, False)):
        assert (analysis.euler_ratio(network, image) < 1e-12) == equivariant
        assert (abs(analysis.jacobian_filters(network, image, [(0, 5, 9)]).sum() - 1) < 1e-12) == equivariant


def test_wrapping_an_equivariant_network_changes_nothing():
    network, image = NEArch(width=4, depth=3).double(), torch.rand(2, 1, 8, 8, dtype=torch.float64)
    assert_close(NormalizationEquivariant(network)(image), network(image))


def test_psnr_split_sums_to_psnr():
    clean = 255 * torch.rand(3, 2, 8, 8)
    noisy = clean + 20 * torch.randn_like(clean)
    split = analysis.psnr_split(box_blur(noisy), noisy, clean, peak=255)
    expected = [
        analysis.psnr(a, b, peak=255, clip=False) for a, b in zip(box_blur(noisy), clean, strict=True)
    ]
    assert (split.constant + split.quality + split.scale).tolist() == pytest.approx(expected, abs=1e-9)
    moved = analysis.psnr_split(box_blur(3 * noisy + 5), 3 * noisy + 5, 3 * clean + 5)
    assert_close(moved.quality, split.quality, atol=1e-4, rtol=0)


@pytest.mark.parametrize("ratio", [0.1, 1, 10])
def test_difficulty_follows_the_signal_to_noise_ratio(ratio):
    clean = ratio**0.5 * torch.randn(64, 1, 32, 32)
    delta = analysis.difficulty(clean + torch.randn_like(clean), clean)
    assert delta.square().mean().item() == pytest.approx(1024 / (1 + ratio), rel=0.02)


def test_overlap_is_asymmetric():
    wide, narrow = torch.linspace(0, 1, 4001), torch.linspace(0.4, 0.6, 4001)
    assert analysis.overlap(wide, wide) == pytest.approx(0.95, abs=1e-3)
    assert analysis.overlap(wide, narrow) == 1
    assert analysis.overlap(narrow, wide) == pytest.approx(0.19, abs=1e-3)


def test_error_of_doing_nothing_is_the_difficulty():
    clean = torch.randn(400, 1, 8, 8) * torch.linspace(0, 3, 400).view(-1, 1, 1, 1)
    noisy = clean + torch.randn_like(clean)
    curve = analysis.error_against_difficulty(noisy, noisy, clean, bins=40)
    assert curve.count.sum() == 380
    assert_close(10 ** (-curve.mean / 20), curve.difficulty, atol=0.1, rtol=0)
    assert 0 < curve.deviation.max() < 0.4


def test_bad_input_is_refused():
    image = torch.rand(1, 1, 4, 4)
    with pytest.raises(InputError, match="constant"):
        analysis.difficulty(torch.ones_like(image), image)
    with pytest.raises(InputError, match="shapes"):
        analysis.difficulty(image, image[0])
    with pytest.raises(InputError, match="channel, row, column"):
        analysis.jacobian_filters(box_blur, image, [(0, 4, 0)])
