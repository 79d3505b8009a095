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
from stored import RELEASED_FAST

from anynoise.cli import main
from anynoise.errors import AnynoiseWarning
from anynoise.models import load_model
from anynoise.models.loading import find_model
from anynoise.models.native import choosing, program
from anynoise.models.native.kernels import Layers, Matrix, aligned, winograd
from anynoise.models.native.libraries import libraries
from anynoise.models.native.program import Program
from anynoise.models.onnx_runner import OnnxModel
from anynoise.nn.registry import build
from anynoise.training.export import export
from anynoise.training.history import History
from anynoise.training.listing import list_layers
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


def told_of(batch):
    """Another noise in each cell, and nothing in some."""
    cells = (len(batch), 3, batch.shape[2] // 8, batch.shape[3] // 8)
    return (0.05 * normal(*cells) + 0.05).clip(0) * np.float32([1, 1, 5]).reshape(3, 1, 1)


def by_the_whole_graph(path, batch, told=None):
    inputs = {"image": batch} | ({} if told is None else {"told": told})
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options).run(None, inputs)[0]


@pytest.mark.parametrize("model", ["default", "fast", RELEASED_FAST])
def test_the_bundled_models_use_the_compiled_layers(model, capsys):
    assert load_model(model).compiled, "install the package, which builds them"
    assert main(["models", str(model)]) == 0
    assert "On compiled layers" in capsys.readouterr().out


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
    assert name in runner.runner
    # Memory is kept between calls, so a large batch comes between two small ones.
    for batch, told in (
        (tiles(8, 8), None),
        (tiles(), told_of(tiles())),
        (tiles(24, 16), told_of(tiles(8, 8))[:1]),
    ):
        expected = by_the_whole_graph(find_model(model), batch, told)
        assert_allclose(runner.find_noise(batch, 2, told), expected, atol=5e-6)


@every_build
@pytest.mark.parametrize("model", ["default", "fast", RELEASED_FAST])
def test_one_grey_channel_gives_the_mean_for_three_equal_ones(name, model, monkeypatch):
    monkeypatch.setattr(choosing, "libraries", lambda: {name: libraries()[name]})
    runner, grey = OnnxModel(find_model(model)), tiles()[:, :1]
    told = told_of(grey) if runner.info.told else None
    expected = runner.find_noise(grey.repeat(3, 1), 1, told).mean(1, keepdims=True)
    assert_allclose(runner.find_noise(grey, 1, told), expected, atol=5e-6)


def test_a_small_tile_owes_nothing_to_those_before_it(monkeypatch):
    unet = load_model("default").compiled
    shapes = [(64, 64), (64, 64), (64, 64), (64, 64), (32, 128), (264, 256), (32, 128), (32, 128)]
    batches = [normal(2, 3, *shape, seed=seed) for seed, shape in enumerate(shapes)]
    jobs = [(batch, 2, None if n == 2 else (n + 1) * told_of(batch)) for n, batch in enumerate(batches)]
    repeated = [unet.find_noise(*job) for job in jobs]
    monkeypatch.setattr(program, "_MOST_PIXELS_REPEATED", 0)
    for job, noise in zip(jobs, repeated, strict=True):
        assert_array_equal(noise, unet.find_noise(*job))


@pytest.mark.parametrize("model, channels", [("default", 3), ("default", 1), ("fast", 3), (RELEASED_FAST, 3)])
@pytest.mark.parametrize("wanted", [np.s_[96:160, 104:203], np.s_[0:3, 200:320], np.s_[77:264, 0:320]])
def test_a_wanted_part_is_that_of_the_whole_and_the_rest_is_spared(model, channels, wanted):
    runner, batch = load_model(model), normal(1, channels, 264, 320)
    for told in {True: [None, told_of(batch)], False: [None]}[runner.info.told]:
        whole, part = runner.find_noise(batch, 2, told), runner.find_noise(batch, 2, told, wanted)
        assert_allclose(part[..., *wanted], whole[..., *wanted], atol=1e-5)
        assert np.isfinite(part).all() and (part == 0).mean() > 0.2 > (whole == 0).mean()


def test_the_number_of_threads_changes_nothing():
    unet = load_model("default").compiled
    batch = normal(1, 3, 328, 512)
    assert_array_equal(unet.find_noise(batch, 1, told_of(batch)), unet.find_noise(batch, 3, told_of(batch)))


def own_network(channels=3, **options):
    recipe = read_recipe(ROOT / "recipes/default.toml")
    options = recipe.network.options | {"widths": [16, 16, 16], "depths": [2, 0, 1, 0, 1]} | options
    recipe = replace(recipe, network=replace(recipe.network, channels=channels, options=options))
    torch.manual_seed(0)
    network = build(recipe.network).requires_grad_(False)
    for weight in network.parameters():
        weight.normal_(0, 0.05)
    return network, recipe


@pytest.mark.parametrize("changes", [{"widths": [48, 16, 32]}, {"told": False}, {"channels": 1}])
def test_a_changed_network_is_listed_and_gives_its_own_result(changes):
    network, recipe = own_network(**changes)
    weights = {name: weight.numpy() for name, weight in network.backbone.state_dict().items()}
    program = Program(list_layers(network)["operations"], weights, libraries()["generic"])
    batch = tiles()[:, : recipe.network.channels]
    batch[0, :, :40, 100:] = 0.5
    for told in None, told_of(batch):
        expected = network.removed(torch.tensor(batch), told=None if told is None else torch.tensor(told))
        assert_allclose(program.find_noise(batch, 1, told), expected, atol=1e-5)


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"widths": [24, 16, 32]}, "Conv2d"),
        ({"outliers": False}, "without outliers"),
        ({"mix": 3}, "stages_4_0"),
        ({"up": "transposed"}, "up_1"),
        ({"context": False, "told": False}, "without context"),
    ],
)
def test_what_they_lack_is_named(changes, words):
    assert words in list_layers(own_network(**changes)[0])["refused"]


def test_a_network_that_they_lack_says_so_and_runs_as_a_graph(tmp_path):
    network, recipe = own_network(outliers=False)
    with pytest.warns(AnynoiseWarning, match="ONNX Runtime.*without outliers"):
        export(network, recipe, History(), tmp_path / "own.onnx")
    model, told = load_model(tmp_path / "own.onnx"), told_of(tiles())
    assert "without outliers" in model.runner
    expected = network.removed(torch.tensor(tiles()), told=torch.tensor(told))
    assert_allclose(model.find_noise(tiles(), 1, told), expected, atol=1e-5)


def test_a_graph_that_another_tool_changed_runs_as_it_stands(tmp_path):
    model = onnx.load(find_model("fast"))
    model.graph.node[-1].output[0] = "before"
    model.graph.node.append(onnx.helper.make_node("Neg", ["before"], ["noise"]))
    onnx.save(model, tmp_path / "changed.onnx")
    with pytest.warns(AnynoiseWarning, match="slower"):
        result = load_model(tmp_path / "changed.onnx").find_noise(tiles(), 1)
    assert_allclose(result, -load_model("fast").find_noise(tiles(), 1), atol=5e-6)
