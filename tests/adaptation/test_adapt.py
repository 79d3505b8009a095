import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from pictures import decibels, grey_photo, with_noise
from scipy.ndimage import convolve
from stored import RELEASED_FAST

import anynoise
from anynoise.adaptation import tuning
from anynoise.cli import main
from anynoise.models import load_model
from anynoise.models.loading import find_model


@pytest.fixture(autouse=True)
def a_second_a_step(monkeypatch):
    """So that a slow machine takes as many steps as a fast one."""
    monkeypatch.setattr(tuning, "time", SimpleNamespace(monotonic=itertools.count().__next__))


def slanted(clean, seed=0):
    """Diagonal streaks, which the starting model has not seen."""
    white = with_noise(np.zeros(np.shape(clean)), 0.06, seed)
    return clean + convolve(white, np.eye(7) / 7**0.5, axes=(-2, -1))


def test_it_learns_a_new_noise_from_one_image(tmp_path):
    clean = grey_photo(256)
    noisy = 1e9 + slanted(clean)
    noisy[:5] = np.nan
    result = anynoise.adapt(noisy, tmp_path / "scope.onnx", model=RELEASED_FAST, minutes=1.5)
    assert (result.method, result.gain > 0) == ("resynthesis", True)
    other = slanted(clean.T, seed=1)
    before, after = (anynoise.denoise(other, model=model) - clean.T for model in (RELEASED_FAST, result))
    assert decibels(before, after) > 1
    assert np.allclose(
        anynoise.denoise(other * 1e-6 + 1, model=result), (clean.T + after) * 1e-6 + 1, 0, 1e-10
    )


def test_the_command_learns_from_a_movie(tmp_path, capsys):
    clean, model = grey_photo(128), tmp_path / "scope.onnx"
    movie = slanted(np.stack([clean] * 6)).astype(np.float32)
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, metadata={"axes": "TYX"})
    assert (
        main(["adapt", str(tmp_path), "-o", str(model), "--model", str(RELEASED_FAST), "--minutes", "2"]) == 0
    )
    assert "steps of noise2noise" in capsys.readouterr().err
    other = slanted(clean, seed=1)
    assert decibels(*(anynoise.denoise(other, model=m) - clean for m in (RELEASED_FAST, model))) > 1


def test_an_adapted_model_keeps_its_history_its_runner_and_being_told(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "sure_gain", lambda before, after: 0.1)
    result = anynoise.adapt(
        slanted(np.stack([grey_photo(64)] * 2)), tmp_path / "a.onnx", model="fast", minutes=0.3
    )
    start, adapted = load_model("fast").info, load_model(result)
    assert adapted.info.history[:-1] == start.history
    assert adapted.info.history[-1]["parent"] == f"fast@{start.digest}"
    assert adapted.compiled and adapted.info.told


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("minutes", [1e-6, 0.2])
def test_with_no_gain_it_keeps_the_starting_model(tmp_path, frames, minutes):
    with pytest.warns(anynoise.AnynoiseWarning, match="holds the starting model, default"):
        result = anynoise.adapt(
            with_noise([grey_photo(96)] * frames, 0.05), tmp_path / "a.onnx", minutes=minutes
        )
    assert (result.gain, result.steps) == (0, 0)
    assert result.path.read_bytes() == find_model("default").read_bytes()


@pytest.mark.parametrize(
    "change, words",
    [
        ({"images": np.zeros((64, 64))}, "not constant"),
        ({"images": with_noise(np.zeros((40, 400)), 1)}, "at least 48"),
        ({"images": []}, "needs an image"),
        ({"images": "absent.tif"}, "no such file"),
        ({"minutes": float("nan")}, "minutes"),
        ({"model": "stack"}, "can be adapted"),
        ({"model": "idf"}, "can be adapted"),
        ({"output": "a.tif"}, "ends in .onnx"),
        ({"output": "taken.onnx"}, "--overwrite"),
    ],
)
def test_refusals_leave_nothing_behind(tmp_path, monkeypatch, change, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.onnx").write_text("mine")
    with pytest.raises(anynoise.AnynoiseError, match=words):
        anynoise.adapt(**{"images": with_noise(grey_photo(64), 0.1), "output": "a.onnx"} | change)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken.onnx", "mine")]
