import pytest
import torch
from torch.testing import assert_close

from anynoise import AnynoiseError
from anynoise.nn import NormalizationEquivariant
from anynoise.nn.context import detail_kernels, survey
from anynoise.nn.statistics import local_halo, local_statistics
from anynoise.nn.unet import UNet

FINE_FLOORS = slice(17, 20)
MEAN_SIZE_OF_A_NORMAL = (2 / torch.pi) ** 0.5


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def surveyed(y):
    return survey(local_statistics(y).local, detail_kernels(y.shape[1]))


def floor_at(y, row, column):
    """In the picture's own units."""
    return (
        surveyed(y)[0, FINE_FLOORS, row, column].exp() * local_statistics(y).local.spread[0, 0, row, column]
    )


def scrambled(**options):
    backbone = UNet(widths=(8, 8, 8), up="nearest", **options)
    for weight in backbone.parameters():
        torch.nn.init.normal_(weight, 0, 0.15)
    return NormalizationEquivariant(backbone, form="residual", pooling="local").double()


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("gain", "offset"), [(1e-25, 0), (1e25, 0), (3, -40)])
@pytest.mark.parametrize(("dtype", "masked"), [(torch.float32, 0), (torch.float64, 40)])
def test_the_survey_is_the_same_in_any_units(channels, gain, offset, dtype, masked):
    y = torch.randn(2, channels, 64, 96, dtype=dtype)
    y[..., :masked] = 2
    assert_close(surveyed(gain * y + offset), surveyed(y), atol=1e-4, rtol=0)


@pytest.mark.parametrize("hot", [0, 1e4])
def test_the_floor_is_each_channels_noise(hot):
    levels = torch.tensor([1.0, 2, 4])
    y = levels[:, None, None] * torch.randn(1, 3, 128, 128)
    y[..., 68, 44] += hot
    assert_close(floor_at(y, 8, 9), MEAN_SIZE_OF_A_NORMAL * levels, rtol=0.2, atol=0)


def test_a_mask_lowers_the_floor_but_does_not_empty_it():
    y = torch.randn(1, 3, 128, 128)
    y[..., :56] = 0
    assert (floor_at(y, 8, 9) > MEAN_SIZE_OF_A_NORMAL / 3).all()


@pytest.mark.parametrize("constant", [slice(0, 40), slice(None)])
def test_constant_regions_leave_gradients_finite(constant):
    y = torch.randn(1, 3, 32, 80, dtype=torch.float64)
    y[..., constant] = 5
    network = scrambled(context=True)
    network(y.requires_grad_()).square().sum().backward()
    assert all(part.grad.isfinite().all() for part in (y, *network.parameters()))


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize(("mix", "head"), [(1, 1), (1, 3), (3, 1), (3, 3)])
@pytest.mark.parametrize("depths", [(0, 0, 1, 0, 1), (2, 3, 1, 2, 4)])
def test_nothing_beyond_the_halo_is_felt(context, mix, head, depths):
    network = scrambled(context=context, mix=mix, head=head, depths=depths)
    halo = local_halo(network.backbone.reach)
    y = torch.rand(1, 3, 8, 2 * halo + 40, dtype=torch.float64, requires_grad=True)
    network(y)[..., halo + 16 : halo + 24].sum().backward()
    felt = y.grad.abs().sum((0, 1, 2)).nonzero()
    assert (felt.min(), felt.max()) == (16, 2 * halo + 23)


def test_context_without_local_pooling_is_refused():
    with pytest.raises(AnynoiseError, match="local"):
        NormalizationEquivariant(UNet(context=True))
    with pytest.raises(AnynoiseError, match="local"):
        UNet(context=True)(torch.rand(1, 3, 16, 16))
