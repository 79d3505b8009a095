"""Without compiled layers that load and are the faster, the graph runs, and gives the same."""

import time
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from anynoise.errors import AnynoiseWarning
from anynoise.models import load_model
from anynoise.models.loading import find_model
from anynoise.models.native import choosing, libraries, racing
from anynoise.models.native.program import Program
from anynoise.models.onnx_runner import OnnxModel

TILES = np.random.default_rng(0).random((1, 3, 40, 56), np.float32)


def loaded():
    return OnnxModel(find_model("fast"))


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """Where the layers are looked for."""
    load_model("fast")
    monkeypatch.setattr(libraries, "FOLDER", tmp_path)
    monkeypatch.setattr(choosing, "libraries", cache(libraries.libraries.__wrapped__))
    return tmp_path


@pytest.fixture
def slow_down(tmp_path, monkeypatch):
    """On a processor whose layers are timed, by a clock that only the runner given to this moves."""
    load_model("fast")
    monkeypatch.setattr(choosing, "KNOWN_FASTER", ())
    monkeypatch.setattr(racing, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr("anynoise.models.onnx_runner._TIMED_SIDE", 32)
    calls, slow = [], []
    for runner, owner, name in ("layers", Program, "find_noise"), ("graph", OnnxModel, "_by_graph"):

        def counted(*arguments, runner=runner, real=getattr(owner, name)):  # noqa: B008
            calls.append(runner == slow[-1])
            return real(*arguments)

        monkeypatch.setattr(owner, name, counted)
    monkeypatch.setattr(time, "perf_counter", lambda: sum(calls))
    return slow.append


def assert_the_graph_runs(model, words):
    assert not model.compiled and words in model.runner
    assert_allclose(model.find_noise(TILES, 1), load_model("fast").find_noise(TILES, 1), atol=5e-6)


def test_layers_that_are_not_installed(empty_folder):
    assert_the_graph_runs(loaded(), "not installed")


def test_layers_that_cannot_be_loaded(empty_folder):
    for suffix in (".so", ".dylib", ".dll"):
        (empty_folder / f"kernels-generic{suffix}").write_bytes(b"cut short")
    with pytest.warns(AnynoiseWarning, match="cannot be loaded.*kernels-generic.*slower"):
        assert_the_graph_runs(loaded(), "cannot be loaded")


def test_slower_layers_give_way_and_the_choice_stands(slow_down):
    slow_down("layers")
    assert_the_graph_runs(loaded(), "it is faster")
    slow_down("graph")
    assert not loaded().compiled


def test_faster_layers_stay_until_onnx_runtime_changes(slow_down, monkeypatch):
    slow_down("graph")
    assert loaded().compiled
    slow_down("layers")
    assert loaded().compiled
    monkeypatch.setattr("onnxruntime.__version__", "later")
    assert not loaded().compiled


def test_where_no_choice_can_be_stored_the_layers_always_run(slow_down, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    slow_down("layers")
    assert loaded().compiled


def test_wide_vectors_are_never_timed(slow_down, tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "KNOWN_FASTER", tuple(libraries.libraries()))
    slow_down("layers")
    assert loaded().compiled and not (tmp_path / "cache").exists()
