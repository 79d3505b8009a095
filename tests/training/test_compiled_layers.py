"""Training on the compiled layers gives PyTorch's results and gradients."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from anynoise.models.native.libraries import libraries
from anynoise.nn.told import Modulation
from anynoise.nn.unet import Block
from anynoise.training.compiled_layers import compiled_layers

every_build = pytest.mark.parametrize("name", libraries())


def assert_as_pytorch(layer, name, *shapes, compiled=True, threads=1):
    torch.manual_seed(0)
    for weight in layer.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    gradient, before = torch.randn(shapes[0]), torch.get_num_threads()

    def results():
        output = layer(*inputs)
        return output, *torch.autograd.grad(output, [*inputs, *layer.parameters()], gradient)

    torch.set_num_threads(threads)
    try:
        with compiled_layers(layer, libraries()[name]):
            ours = results()
    finally:
        torch.set_num_threads(before)
    assert ours[0].grad_fn.next_functions[0][0].name().startswith("_") == compiled
    for found, expected in zip(ours, results(), strict=True):
        assert (found - expected).abs().max() <= 1e-5 * expected.abs().max()


@every_build
@given(
    st.integers(1, 4), st.sampled_from([16, 48, 80]), st.integers(1, 4), st.integers(1, 5), st.integers(1, 3)
)
def test_a_block(name, patches, width, rows, columns, threads):
    assert_as_pytorch(Block(width, 1), name, (patches, width, 4 * rows, 4 * columns), threads=threads)


@every_build
@pytest.mark.parametrize("side", [1, 2, 4])
def test_a_modulation(name, side):
    assert_as_pytorch(Modulation(48, side), name, (2, 48, 3 * side, 5 * side), (2, 16, 3, 5))


@pytest.mark.parametrize("width, mix, side", [(24, 1, 8), (16, 3, 8), (16, 1, 6)])
def test_other_blocks_stay_on_pytorch(width, mix, side):
    assert_as_pytorch(Block(width, mix), "generic", (1, width, side, side), compiled=False)
