"""Files of PyTorch weights: ours, published ones, and pickles."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from safetensors.torch import load_file, save_file

import anynoise
from anynoise.analysis import psnr
from anynoise.errors import ModelError
from anynoise.models import load_model
from anynoise.nn import IDF, DnCNN, FDnCNN
from anynoise.noise import add_noise

FILES = Path(__file__).with_name("files")
IMAGE = np.random.default_rng(0).random((24, 24, 3), np.float32)


@pytest.mark.parametrize(
    "name, first_row",
    [
        ("format-1.safetensors", [0.89829, -0.09279, -0.10508]),
        ("idf-with-omegaconf.ckpt", [0.40792, 0.40114, 0.40795]),
    ],
)
def test_stored_files_give_the_same_pixels(name, first_row):
    assert_allclose(anynoise.denoise(np.eye(3), model=FILES / name)[0], first_row, atol=1e-4)


@pytest.mark.parametrize(
    "network",
    [IDF(width=4), IDF(width=4, kernel_size=5), DnCNN(3, 4, 5, batch_norm=False), DnCNN(1, 4, 3)],
)
@pytest.mark.parametrize("saved", ["safetensors", "plain", "lightning", "parallel", "legacy"])
def test_weights_are_recognised_by_their_keys(tmp_path, network, saved):
    path, weights = tmp_path / "weights", {k: v.contiguous() for k, v in network.eval().state_dict().items()}
    if saved == "safetensors":
        save_file(weights, path)
    elif saved == "lightning":
        torch.save({"state_dict": {f"model.{k}": v for k, v in weights.items()}}, path)
    elif saved == "parallel":
        torch.save({"params": {f"module.{k}": v for k, v in weights.items()}}, path)
    else:
        torch.save(weights, path, _use_new_zipfile_serialization=saved == "plain")
    assert_allclose(anynoise.denoise(IMAGE, model=path), anynoise.denoise(IMAGE, model=network), atol=1e-6)


class Copies:
    """Unpickling it copies a file."""

    def __init__(self, target):
        self.target = target

    def __reduce__(self):
        return shutil.copy, (__file__, str(self.target))


@pytest.mark.parametrize("zipped", [True, False])
def test_nothing_in_a_pickle_runs(tmp_path, zipped):
    path, marker = tmp_path / "weights.ckpt", tmp_path / "marker"
    stored = {"state_dict": IDF(width=4).state_dict(), "settings": Copies(marker)}
    torch.save(stored, path, _use_new_zipfile_serialization=zipped)
    if zipped:
        assert load_model(path).info.tiling == "own"
    else:
        with pytest.raises(ModelError, match="without running code"):
            load_model(path)
    assert not marker.exists()
    torch.load(path, weights_only=False)
    assert marker.exists()


@pytest.mark.parametrize("name", ["format-1.safetensors", "idf-with-omegaconf.ckpt"])
@pytest.mark.parametrize("kept", [20, -20])
def test_a_cut_file_is_refused(tmp_path, name, kept):
    (tmp_path / name).write_bytes((FILES / name).read_bytes()[:kept])
    with pytest.raises(ModelError, match="not a whole"):
        load_model(tmp_path / name)


@pytest.mark.parametrize(
    "stored, message",
    [
        ([1, 2], "not the weights of IDF or DnCNN"),
        ({"layer.weight": torch.zeros(3)}, "not the weights of IDF or DnCNN"),
        (FDnCNN(1, 4, 3).state_dict(), "do not fit dncnn"),
        (DnCNN(2, 4, 3).state_dict(), "2 channels"),
    ],
)
def test_other_weights_are_refused(tmp_path, stored, message):
    torch.save(stored, tmp_path / "other.pt")
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path / "other.pt")


def test_a_later_format_is_refused(tmp_path):
    weights = load_file(FILES / "format-1.safetensors")
    save_file(weights, tmp_path / "later", {"anynoise": json.dumps({"format": 99})})
    with pytest.raises(ModelError, match="format 99"):
        load_model(tmp_path / "later")


def test_a_loaded_network_is_the_callers_own():
    path = FILES / "format-1.safetensors"
    before = anynoise.denoise(IMAGE, model=path)
    for weight in anynoise.load_network(path).parameters():
        torch.nn.init.zeros_(weight)
    assert np.array_equal(anynoise.denoise(IMAGE, model=path), before)


def test_without_torch_models_are_listed_and_the_extra_is_named():
    program = (
        "import sys; sys.modules['torch'] = sys.modules['safetensors'] = None; import anynoise, numpy\n"
        "print([model.name for model in anynoise.list_models()])\n"
        "anynoise.denoise(numpy.eye(3), model='idf')"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "'idf'" in run.stdout
    assert 'pip install ".[torch]"' in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "weights, picture, saved, expected",
    [("dncnn_25", "Set12", False, 33.876), ("idf_g_15", "McMaster", True, 25.330)],
)
def test_published_weights_score_as_they_did(shared_data, weights, picture, saved, expected):
    first = sorted((shared_data / "clean" / picture).iterdir())[0]
    clean = np.asarray(Image.open(first))[:128, :128] / 255
    noisy = add_noise(clean, "gaussian", 25, saved=saved)
    denoised = anynoise.denoise(noisy, threads=1, model=shared_data / "published" / f"{weights}.safetensors")
    assert psnr(denoised, clean) == pytest.approx(expected, abs=0.01)
