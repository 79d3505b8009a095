import pytest
import torch
from torch.testing import assert_close

from anynoise.nn.idf import IDF, movement
from benchmarks.plain_idf import plain_idf


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def small(**settings):
    return IDF(**{"width": 8, "iterations": 4} | settings).double().eval()


def pictures(*shape):
    return torch.rand(shape, dtype=torch.float64)


@pytest.mark.parametrize("kernel_size, power", [(3, 3), (5, 1), (7, 2.5)])
def test_values_and_gradients_equal_the_plain_version(kernel_size, power):
    network, image = small(kernel_size=kernel_size, power=power), pictures(2, 3, 13, 18)
    ours, plain = network(image), plain_idf(network, image)
    assert_close(ours, plain)
    gradients = [torch.autograd.grad(out.square().sum(), list(network.parameters())) for out in (ours, plain)]
    assert_close(*gradients)


@pytest.mark.parametrize("kernel_size", [3, 5])
@pytest.mark.parametrize("size, tile", [((23, 30), 7), ((23, 30), 64), ((4, 3), 1), ((1, 9), 4), ((1, 1), 8)])
def test_tiled_equals_untiled(kernel_size, size, tile):
    network, image = small(kernel_size=kernel_size), pictures(2, 3, *size)
    image[..., : size[1] // 2] *= 0.05
    for whole, tiled in zip(network.iterate(image), network.iterate(image, tile=tile), strict=True):
        assert_close(tiled.image, whole.image)
        assert_close(tiled.centre_weight, whole.centre_weight)


def test_grey_is_three_equal_channels_averaged():
    network, grey = small(), pictures(1, 1, 12, 12)
    assert_close(network(grey), network(grey.expand(1, 3, 12, 12)).mean(1, keepdim=True))


def test_the_kernels_shown_are_the_ones_applied():
    network, image = small(), pictures(1, 3, 12, 12)
    first, second, *_ = network.iterate(image)
    kernel = second.kernels[0, :, 5, 6]
    expected = (network.normalize(first.image)[0, :, 4:7, 5:8].flatten(1) * kernel).sum(1)
    assert_close(network.normalize(second.image)[0, :, 5, 6], expected)
    assert kernel.min() >= 0
    assert 0.9 < kernel.sum() <= 1


@pytest.mark.parametrize("tile", [None, 16])
@pytest.mark.parametrize("stopping", ["kernel", "image"])
def test_each_image_stops_on_its_own(stopping, tile):
    network, batch = small(iterations=10), pictures(2, 3, 20, 20)
    batch[1] = 0.9 + 0.02 * batch[1]
    steps = list(network.iterate(batch))
    moved = movement(steps[3], steps[1], stopping)
    early, late = moved.argsort().tolist()
    network.stopping, network.threshold = stopping, moved.mean().item()

    stopped = list(network.iterate(batch, tile=tile))
    counts = sum(step.active.int() for step in stopped)
    assert counts[early] == 4
    assert counts[late] in (6, 8, 10)
    assert len(stopped) == counts[late]
    for index, count in enumerate(counts):
        assert_close(stopped[-1].image[index], steps[count - 1].image[index])


def test_training_blends_at_random_and_never_stops():
    network, image = small(iterations=6, stopping="kernel", threshold=9.0), pictures(1, 3, 8, 8)
    assert len(list(network.iterate(image))) == 4
    network.train()
    assert len(list(network.iterate(image))) == 6
    assert not torch.allclose(network(image), network(image))


@pytest.mark.parametrize(
    "setting", [{"kernel_size": 4}, {"channels": 2}, {"iterations": 0}, {"stopping": "x"}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        IDF(**setting)
