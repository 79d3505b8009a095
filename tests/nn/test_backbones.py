from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from anynoise.nn.dncnn import DnCNN
from anynoise.nn.fdncnn import FDnCNN, SEArch
from anynoise.nn.fuser import Fuser
from anynoise.nn.idf import IDF
from anynoise.nn.nearch import AffineConvolution, NEArch
from anynoise.nn.padding import pad_reflect
from anynoise.nn.restormer import Restormer
from anynoise.nn.swinir import SwinIR

SMALL = {
    "dncnn": partial(DnCNN, width=8, depth=4),
    "fdncnn": partial(FDnCNN, width=8, depth=4),
    "se-arch": partial(SEArch, width=8, depth=4),
    "ne-arch": partial(NEArch, width=8, depth=4),
    "swinir": partial(SwinIR, width=8, groups=2, blocks=2, heads=2),
    "restormer": partial(Restormer, width=4, blocks=(1, 1, 1, 1), heads=(1, 2, 2, 4), refinement=1),
    "idf": partial(IDF, width=8, iterations=3),
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "build, count",
    [
        (partial(DnCNN, depth=17, batch_norm=False), 555_137),
        (FDnCNN, 665_920),
        (SEArch, 664_704),
        (NEArch, 664_704),
        (SwinIR, 903_121),
        (partial(SwinIR, width=180, groups=6), 11_497_681),
        (Restormer, 26_111_668),
        (IDF, 49_021),
    ],
)
def test_published_sizes(build, count):
    with torch.device("meta"):
        assert sum(weights.numel() for weights in build().parameters()) == count


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("channels", [1, 3])
def test_any_size_comes_back(name, channels):
    network = SMALL[name](channels).eval()
    for size in [(1, 1), (2, 3), (1, 21), (8, 8), (17, 9)]:
        image = torch.rand(2, channels, *size)
        with torch.no_grad():
            denoised = network(image)
        assert denoised.shape == image.shape
        assert denoised.isfinite().all()


@pytest.mark.parametrize("name", SMALL)
def test_every_weight_learns_even_beside_a_constant_image(name):
    network = SMALL[name](3)
    batch = torch.cat([torch.rand(3, 3, 16, 16), torch.zeros(1, 3, 16, 16)])
    network(batch).square().mean().backward()
    for key, weights in network.named_parameters():
        assert weights.grad.isfinite().all(), key
        assert weights.grad.abs().max() > 0, key


@pytest.mark.parametrize("name", SMALL)
def test_images_of_a_batch_do_not_mix(name):
    network, batch = SMALL[name](3).eval(), torch.rand(2, 3, 16, 24)
    assert_close(network(batch)[1:], network(batch[1:]), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "build",
    [SMALL["dncnn"], SMALL["fdncnn"], SMALL["ne-arch"]]
    + [partial(SwinIR, width=4, heads=1, groups=g, blocks=b) for g, b in [(1, 1), (2, 2), (2, 3), (1, 6)]],
)
def test_nothing_beyond_the_reach_is_seen(build):
    network = build().double().eval()
    alignment = network.alignment
    start = 2 * network.reach + -2 * network.reach % alignment
    image = torch.rand(1, 1, 16, 2 * start + 8, dtype=torch.float64, requires_grad=True)
    network(image)[..., start : start + alignment].sum().backward()
    seen = image.grad.abs().sum((0, 1, 2)).nonzero()
    assert start - network.reach <= seen.min() < start
    assert seen.max() < start + alignment + network.reach


@pytest.mark.parametrize(
    "name, scale, shift", [("fdncnn", False, False), ("se-arch", True, False), ("ne-arch", True, True)]
)
def test_each_architecture_has_its_symmetry_and_no_more(name, scale, shift):
    network, image = SMALL[name]().double(), torch.rand(1, 1, 12, 12, dtype=torch.float64)
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.2)
    assert torch.allclose(network(7 * image), 7 * network(image)) == scale
    assert torch.allclose(network(image + 3), network(image) + 3) == shift


def test_se_arch_passes_gradients_through_twenty_layers():
    network = SEArch()
    network(torch.rand(1, 1, 24, 24)).mean().backward()
    assert network.model[0].weight.grad.abs().mean() > 1e-4


def test_affine_weights_are_cyclic_differences():
    layer = AffineConvolution(1, 1)
    layer.weight.data = torch.arange(9.0).view(1, 1, 3, 3)
    assert_close(layer.folded().flatten(), torch.tensor([8.0] + [-1.0] * 8) + 1 / 9)


@pytest.mark.parametrize("block", [0, 1])
def test_window_attention_equals_attention_between_all_allowed_pairs(block):
    attention = SwinIR(width=6, heads=2, groups=1, blocks=2).groups[0].blocks[block].attention
    for weights in attention.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    tokens = torch.randn(1, 16, 24, 6)
    rows, columns = torch.cartesian_prod(torch.arange(16), torch.arange(24)).T
    window = (rows + 4 * block) // 8 * 100 + (columns + 4 * block) // 8
    index = 15 * (rows[:, None] - rows + 7) + columns[:, None] - columns + 7
    query, key, value = attention.qkv(tokens.view(-1, 6)).view(-1, 3, 2, 3).permute(1, 2, 0, 3)
    logits = query @ key.mT / 3**0.5 + attention.offset_bias[index.clamp(0, 224)].permute(2, 0, 1)
    mixed = logits.masked_fill(window[:, None] != window, -torch.inf).softmax(-1) @ value
    expected = attention.project(mixed.transpose(0, 1).flatten(1)).view(tokens.shape)
    assert_close(attention(tokens), expected, atol=1e-4, rtol=0)


def test_swinir_drops_branches_only_in_training():
    network, image = SwinIR(width=4, heads=1, groups=1, blocks=2, drop_path=0.5), torch.rand(8, 1, 8, 8)
    assert not torch.equal(network(image), network(image))
    network.eval()
    assert torch.equal(network(image), network(image))


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (3, 9), (8, 8)])
def test_reflect_padding_is_numpys(size):
    image = torch.rand(1, 1, *size)
    expected = np.pad(image[0, 0].numpy(), [(2, 7), (5, 0)], mode="reflect")
    assert np.array_equal(pad_reflect(image, 5, 0, 2, 7)[0, 0].numpy(), expected)


@pytest.mark.parametrize("head", [1, 3])
def test_the_fuser_takes_the_side_of_its_head(head):
    fuser = Fuser(frames=3, widths=(8, 8), depths=(1, 1, 1), head=head)
    assert fuser.head_estimate.kernel_size == (head, head)
    assert fuser(torch.rand(2, 3, 16, 16)).shape == (2, 1, 16, 16)
