"""`across` on files: streamed, and the same as on arrays."""

from functools import partial

import numpy as np
import pytest
import tifffile
from pictures import grey_photo, with_noise

import anynoise
from anynoise.batch.options import Options
from anynoise.batch.sharing import SharedResources
from anynoise.batch.streaming import streaming
from anynoise.cli import main
from anynoise.engine import Settings
from anynoise.formats import Stack
from anynoise.models import load_model

denoise = partial(anynoise.denoise, model="fast", threads=1)
denoise_file = partial(anynoise.denoise_file, model="fast", threads=1)


def noisy(shape):
    return with_noise(np.zeros(shape), 0.1).astype(np.float32)


def saved(path, pixels, axes):
    tifffile.imwrite(path, pixels, photometric="minisblack", metadata={"axes": axes})
    return path


@pytest.mark.parametrize("across, shape", [("T", (9, 2, 16, 24)), ("Z", (2, 9, 16, 24))])
def test_a_file_comes_out_as_its_array_does(tmp_path, across, shape):
    pixels = noisy(shape)
    output = denoise_file(saved(tmp_path / "a.tif", pixels, "TZYX"), across=across)
    assert np.array_equal(tifffile.imread(output), denoise(pixels, axes="TZYX", across=across))


def test_the_axis_may_lie_within_a_piece(tmp_path):
    np.save(tmp_path / "a.npy", pixels := noisy((16, 24, 5)))
    output = denoise_file(tmp_path / "a.npy", axes="YXT", across="T")
    assert np.array_equal(np.load(output), denoise(pixels, axes="YXT", across="T"))


def test_an_unnamed_axis_is_the_one_asked_for(tmp_path):
    np.save(tmp_path / "a.npy", pixels := noisy((5, 16, 24)))
    with pytest.warns(anynoise.AnynoiseWarning, match="taken as TYX"):
        output = denoise_file(tmp_path / "a.npy", across="T")
    assert np.array_equal(np.load(output), denoise(pixels, across="T"))


def test_a_crop_comes_out_as_in_the_whole(tmp_path):
    strip = np.tile(grey_photo(200)[:32], 4)
    pixels = with_noise(np.stack([np.roll(strip, 2 * step, 1) for step in range(3)]), 0.05).astype(np.float32)
    output = denoise_file(saved(tmp_path / "a.tif", pixels, "TYX"), across="T", crop=(390, 4, 50, 20))
    whole = denoise(pixels, across="T")
    np.testing.assert_allclose(tifffile.imread(output), whole[:, 4:24, 390:440], atol=1e-5)


@pytest.mark.parametrize("memory", [10**6, 1000])
def test_each_piece_is_read_once_if_there_is_room(memory):
    reads = []

    def read(index):
        reads.append(index)
        return np.full((4, 4), index, np.uint8)

    wanted = [(Stack((20, 3, 4, 4), "TCYX", np.dtype(np.uint8), read), None, [])]
    settings = Settings("fast", across="T", memory=memory, tile=8)
    with streaming(wanted, settings, SharedResources(1), lambda fraction: None) as [result]:
        for index in range(60):
            result.read(index)
            assert max(reads) <= max(index + 10, 20)
    assert (len(reads) == 60) == (memory > 1000)


def test_the_record_names_it_only_when_set():
    record = Options(Settings(across="z")).record()
    assert " across=Z " in record
    assert load_model("stack").info.digest in record
    assert "across" not in Options().record()


def test_the_command_mentions_the_flag_once_and_refuses_a_missing_axis(tmp_path, capfd):
    files = [str(saved(tmp_path / name, noisy((2, 16, 24)), "ZYX")) for name in ("a.tif", "b.tif")]

    def run(*arguments):
        status = main(["denoise", "--model", "fast", "--threads", "1", "--overwrite", *arguments])
        return status, capfd.readouterr().err

    assert run(*files)[1].count("--across Z") == 1
    status, messages = run(*files, "--across", "Z")
    assert status == 0
    assert "--across" not in messages
    status, messages = run(files[0], "--across", "T")
    assert (status, messages.count("\n")) == (1, 1)
    assert "the axes are ZYX" in messages
