"""From a recipe to a model file, with checkpoints on the way."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose
from pictures import colour_photo, with_noise
from PIL import Image

import anynoise
from anynoise.cli import main
from anynoise.errors import ModelError, TrainingError
from anynoise.models import load_model
from anynoise.models.rebuilding import load_network
from anynoise.training.objectives import LOSSES
from anynoise.training.recipe import read_recipe
from anynoise.training.running import fit

STORED = Path(__file__).with_name("files")
RECIPE = STORED / "format-1.toml"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name, side in (("a.png", 200), ("b.JPG", 90), ("small.png", 20)):
        Image.fromarray((255 * colour_photo(side)).astype(np.uint8)).save(folder / name)
    (folder / "._a.png").write_bytes(b"a resource fork")
    return folder


def lasting(steps):
    return read_recipe(RECIPE, {"run": {"steps": steps}})


def test_the_command_writes_a_model_that_rebuilds_to_the_same_network(folder, tmp_path, capsys):
    output = tmp_path / "mine.onnx"
    command = ["train", str(RECIPE), "--data", str(folder), "-o", str(output)]
    assert main(command) == 0
    assert "step 4: loss" in capsys.readouterr().err
    info = load_model(output).info
    assert (info.units, info.tiling, info.steps) == ("any", "exact", 4)
    assert b"anynoise/" not in output.read_bytes()
    # Tiles come aligned, so the graph has nothing to crop.
    assert "Slice" not in {node.op_type for node in onnx.load(output).graph.node}

    image = with_noise(colour_photo(64), 0.1).astype(np.float32)
    expected = load_network(output)(torch.from_numpy(image).permute(2, 0, 1)[None])[0].permute(1, 2, 0)
    assert_allclose(anynoise.denoise(image, model=output), expected.detach(), atol=1e-5)
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_training_learns(folder, tmp_path):
    seen = []
    recipe = read_recipe(RECIPE, {"data": {"noise": "gaussian"}, "run": {"steps": 100, "validate_every": 10}})
    fit(recipe, folder, tmp_path / "run.ckpt", progress=seen.append)
    assert seen[-1].psnr > seen[0].psnr + 1


def test_a_resumed_run_equals_an_unbroken_one(folder, tmp_path):
    def interrupt(status):
        raise RuntimeError("the power failed")

    whole, _ = fit(lasting(4), folder, tmp_path / "whole.ckpt")
    with pytest.raises(RuntimeError, match="power"):
        fit(lasting(4), folder, tmp_path / "cut.ckpt", progress=interrupt)
    with pytest.raises(TrainingError, match="--resume"):
        fit(lasting(4), folder, tmp_path / "cut.ckpt")
    resumed, steps = fit(lasting(4), folder, tmp_path / "cut.ckpt", resume=True)
    assert steps == 4
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(folder, tmp_path, monkeypatch):
    def poison(status):
        monkeypatch.setitem(LOSSES, "balanced", lambda output, *_: output.mean() * torch.nan)

    with pytest.raises(TrainingError, match=r"NaN.*last good checkpoint"):
        fit(lasting(6), folder, tmp_path / "run.ckpt", progress=poison)
    kept = torch.load(tmp_path / "run.ckpt", weights_only=True)
    assert kept["global_step"] == 2
    assert all(weight.isfinite().all() for weight in kept["state_dict"].values())


def test_a_stored_checkpoint_resumes(folder, tmp_path):
    checkpoint, seen = shutil.copy(STORED / "format-1.ckpt", tmp_path / "run.ckpt"), []
    fit(lasting(6), folder, checkpoint, resume=True, progress=seen.append)
    assert [status.step for status in seen] == [6]


def test_a_stored_model_gives_the_same_pixels():
    image = np.sin(np.arange(16 * 16 * 3).reshape(16, 16, 3) ** 2)
    expected = np.load(STORED / "format-1.npy")
    assert_allclose(anynoise.denoise(image, model=STORED / "format-1.onnx"), expected, atol=1e-5)
    assert_allclose(
        anynoise.denoise(image, model=load_network(STORED / "format-1.onnx")), expected, atol=1e-5
    )


def test_later_and_damaged_model_files_are_refused(tmp_path):
    model = onnx.load(STORED / "format-1.onnx")
    model.metadata_props[0].value = model.metadata_props[0].value.replace('"format": 1', '"format": 9', 1)
    later = model.SerializeToString()
    del model.metadata_props[:]
    for contents, words in (
        (later, "format 9"),
        (later[:999], "not a whole"),
        (model.SerializeToString(), "not an"),
    ):
        (tmp_path / "model.onnx").write_bytes(contents)
        with pytest.raises(ModelError, match=words):
            load_model(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[run]\nstpes = 3", "'run.stpes' is not known; the nearest is 'run.steps'"),
        ("[run]\nsteps = 3.7", "must be a whole number"),
        ("format = 2", "recipe format 2"),
        ("steps: 3", "not TOML"),
    ],
)
def test_a_wrong_recipe_names_its_fault(tmp_path, text, words):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(TrainingError, match=words):
        read_recipe(tmp_path / "recipe.toml")


def test_a_recipe_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / RECIPE.name).write_text(RECIPE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_recipe(tmp_path / RECIPE.name) == read_recipe(RECIPE)
