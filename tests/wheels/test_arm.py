"""The layers that the wheel for Linux on ARM holds, run under QEMU, give what this machine's do."""

import copy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pictures import colour_photo, with_noise
from stored import RELEASED_FAST
from wheels.emulated import EmulatedLibrary

import anynoise
from anynoise.models import load_model
from anynoise.models.loading import find_model
from anynoise.models.native import choosing
from anynoise.models.onnx_runner import OnnxModel
from anynoise.training.compiled_layers import compiled_layers
from hatch_build import PLATFORMS, compile_layers

PLATFORM, SYSTEM = "manylinux_2_17_aarch64", Path("/usr/aarch64-linux-gnu")

pytestmark = pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and (SYSTEM / "lib/libc.so.6").exists()),
    reason="needs Debian's qemu-user and libc6-arm64-cross",
)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm")
    [library], source = compile_layers(PLATFORM, folder), Path(__file__).with_name("call.c")
    flags = ["-O3", "-s", "-target", PLATFORMS[PLATFORM][0], "-mcpu=baseline"]
    subprocess.run([sys.executable, "-m", "ziglang", "cc", *flags, source, "-o", folder / "call"], check=True)
    # The oldest processor that the wheel is for.
    command = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", SYSTEM, folder / "call", library]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield EmulatedLibrary(process)


def without_conversion(monkeypatch):
    for module in ("models.native.kernels", "training.compiled_layers"):
        monkeypatch.setattr(f"anynoise.{module}.as_c", lambda value: value)


def test_it_knows_its_vectors(arm):
    assert arm.widest_lanes() == 4


@pytest.mark.parametrize(
    "name, channels, rows, columns",
    # The second is wider than a run of tiles, at half size.
    [("default", 3, 24, 40), ("fast", 3, 16, 208), ("fast", 1, 24, 40), (RELEASED_FAST, 3, 24, 40)],
    ids=["default", "wide", "grey", "released"],
)
def test_a_model_finds_the_same_noise(arm, name, channels, rows, columns, monkeypatch):
    here = load_model(name)
    tiles = np.float32(
        with_noise(colour_photo(256)[:rows, :columns, :channels], 0.1).transpose(2, 0, 1)[None]
    )
    told = choosing.trial(here.info, rows, columns)[1]
    expected = here.find_noise(tiles, 1, told)
    assert expected.std() > 0.05

    without_conversion(monkeypatch)
    monkeypatch.setattr(choosing, "libraries", lambda: {"generic": arm})
    there = OnnxModel(find_model(name))
    assert there.runner == "compiled layers (generic)"
    assert_allclose(there.find_noise(tiles, 1, told), expected, atol=5e-6)


def test_training_gets_the_same_gradients(arm, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    here = anynoise.load_network("fast").requires_grad_()
    there, random = copy.deepcopy(here), torch.Generator().manual_seed(0)
    image, told = torch.rand(1, 3, 32, 32, generator=random), 0.1 + torch.rand(1, 3, 4, 4, generator=random)
    here(image, told=told).square().sum().backward()
    without_conversion(monkeypatch)
    with compiled_layers(there, arm):
        there(image, told=told).square().sum().backward()
    for ours, theirs in zip(here.parameters(), there.parameters(), strict=True):
        assert_allclose(theirs.grad, ours.grad, atol=1e-3 * float(ours.grad.abs().max()))
