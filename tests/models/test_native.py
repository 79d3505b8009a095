"""The compiled layers give what PyTorch and the whole graph give, in every build that this processor runs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pictures import colour_photo, with_noise

from anynoise.models import load_model
from anynoise.models.loading import find_model
from anynoise.models.native import choosing
from anynoise.models.native.kernels import Layers, Matrix, aligned, winograd
from anynoise.models.native.libraries import libraries
from anynoise.models.onnx_runner import OnnxModel
from anynoise.nn.registry import build
from anynoise.training.export import export
from anynoise.training.recipe import read_recipe

ROOT = Path(__file__).parents[2]
every_build = pytest.mark.parametrize("name", libraries())
widths = st.sampled_from([16, 32, 48, 64, 80, 96])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def convolved(x, kernels, bias, stride=1, padding=0):
    image, kernels, bias = (torch.tensor(part).double() for part in (x.transpose(2, 0, 1), kernels, bias))
    return F.conv2d(image, kernels, bias, stride, padding).permute(1, 2, 0).numpy()


def written_by(layer, shape):
    """What it writes, once it is sure to have written all of that and nothing on either side."""
    guarded = aligned(3, *shape)
    guarded[:] = np.nan
    layer(guarded[1])
    assert np.isnan(guarded[::2]).all() and not np.isnan(guarded[1]).any()
    return guarded[1]


def tiles(rows=72, columns=200):
    picture = colour_photo(256)[:rows, :columns].transpose(2, 0, 1)
    return np.array([with_noise(picture, 0.1), with_noise(picture, 0.01)], np.float32, order="C")


def by_the_whole_graph(path, batch):
    return onnxruntime.InferenceSession(path).run(None, {"image": batch})[0]


@pytest.mark.parametrize("model", ["default", "fast"])
def test_the_bundled_models_use_the_compiled_layers(model):
    assert load_model(model).compiled, "install the package, which builds them"


def test_the_widest_vectors_are_used():
    features = np._core._multiarray_umath.__cpu_features__
    assert next(iter(libraries())) == (
        "avx512" if features.get("AVX512F") else "avx2" if features.get("AVX2") else "generic"
    )


@every_build
@given(st.integers(1, 14), st.integers(1, 210), widths, st.integers(1, 3))
def test_a_block_of_any_shape(name, rows, columns, width, threads):
    x = normal(rows, columns, width)
    value = normal(width, width, 3, 3) / (9 * width) ** 0.5, normal(width, seed=1)
    mix = normal(width, width, 1, 1) / width**0.5, normal(width, seed=2)
    with ThreadPoolExecutor(threads) as pool:
        layers = Layers(libraries()[name], pool, threads)
        result = written_by(lambda out: layers.block(x, winograd(*value), Matrix(*mix), out), x.shape)
    assert_allclose(result, x + convolved(convolved(x, *value, padding=1).clip(0), *mix), atol=2e-5)


@every_build
@given(st.integers(4, 9), st.integers(4, 210), st.integers(1, 33), widths, st.integers(1, 4), st.booleans())
def test_a_convolution_of_any_shape(name, rows, columns, channels, width, side, relu):
    x, stride = normal(channels, rows, columns).transpose(1, 2, 0), 2 - side % 2
    weights = normal(width, channels, side, side) / side / channels**0.5, normal(width, seed=1)
    expected = convolved(x, *weights, stride).clip(0 if relu else -np.inf)
    with ThreadPoolExecutor(1) as pool:
        layers = Layers(libraries()[name], pool, 1)
        result = written_by(
            lambda out: layers.convolve(x, Matrix(*weights), stride, out, relu), expected.shape
        )
    assert_allclose(result, expected, atol=2e-5)


@every_build
def test_the_sigmoid_holds_for_any_size(name):
    gain = np.float32([0, 1e30, -1e30, np.inf, -np.inf, *np.linspace(-100, 100, 1595)]).reshape(10, 10, 16)
    x = np.ones_like(gain)
    with ThreadPoolExecutor(1) as pool:
        Layers(libraries()[name], pool, 1).modulate(x, gain, np.zeros_like(x))
    assert_allclose(x, torch.tensor(gain).double().sigmoid(), rtol=5e-6, atol=1e-17)


@every_build
@pytest.mark.parametrize("model", ["default", "fast"])
def test_they_agree_with_the_whole_graph(name, model, monkeypatch):
    monkeypatch.setattr(choosing, "libraries", lambda: {name: libraries()[name]})
    runner = OnnxModel(find_model(model))
    # Memory is kept between calls, so a large batch comes between two small ones.
    for batch in tiles(8, 8), tiles(), tiles(24, 16):
        assert_allclose(runner.find_noise(batch, 2), by_the_whole_graph(find_model(model), batch), atol=5e-6)


def test_the_number_of_threads_changes_nothing():
    unet = load_model("default").compiled
    inputs = normal(1, 3, 328, 512), normal(1, 32, 41, 64), normal(1, 1, 328, 512)
    assert_array_equal(unet.find_noise(*inputs, threads=1), unet.find_noise(*inputs, threads=3))


def test_without_them_the_graph_runs(monkeypatch):
    monkeypatch.setattr(choosing, "libraries", dict)
    runner = OnnxModel(find_model("fast"))
    assert not runner.compiled
    assert_allclose(runner.find_noise(tiles(), 1), load_model("fast").find_noise(tiles(), 1), atol=5e-6)


@pytest.mark.parametrize(
    "options, compiled",
    [({"widths": [48, 16, 32]}, True), ({"widths": [24, 16, 32]}, False), ({"outliers": False}, False)],
)
def test_a_network_of_ones_own_gives_its_own_result(tmp_path, options, compiled):
    recipe = read_recipe(ROOT / "recipes/default.toml")
    options = recipe.network.options | {"widths": [16, 16, 16], "depths": [2, 0, 1, 0, 1]} | options
    recipe = replace(recipe, network=replace(recipe.network, options=options))
    torch.manual_seed(0)
    network = build(recipe.network).requires_grad_(False)
    for weight in network.parameters():
        weight.normal_(0, 0.05)
    export(network, recipe, 0, tmp_path / "own.onnx")
    model = load_model(tmp_path / "own.onnx")
    assert bool(model.compiled) == compiled
    assert_allclose(model.find_noise(tiles(), 1), network.removed(torch.tensor(tiles())), atol=1e-5)


def test_a_graph_that_another_tool_changed_runs_as_it_stands(tmp_path):
    model = onnx.load(find_model("fast"))
    model.graph.node[-1].output[0] = "before"
    model.graph.node.append(onnx.helper.make_node("Neg", ["before"], ["noise"]))
    onnx.save(model, tmp_path / "changed.onnx")
    result = load_model(tmp_path / "changed.onnx").find_noise(tiles(), 1)
    assert_allclose(result, -load_model("fast").find_noise(tiles(), 1), atol=5e-6)
