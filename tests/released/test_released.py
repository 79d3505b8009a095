"""A program and the files made with 0.1.0 still work. record.py had that version make `files/`.

Its models and checkpoints are tested in tests/models and tests/training, as "format-1".
"""

import json
import pkgutil
import shutil
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import zarr
from batch.stores import files_of
from numpy.testing import assert_allclose, assert_array_equal
from released import program
from released.describing import flags_of, parameters_of

import anynoise
from anynoise.cli import main
from anynoise.engine import Settings, denoise_array
from anynoise.models import load_model
from anynoise.models.native import take_over
from anynoise.training.recipe import read_recipe

FILES = Path(__file__).with_name("files")
NAMES, FLAGS, RECIPES = (json.loads((FILES / f"{n}.json").read_text()) for n in ("names", "flags", "recipes"))


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("package", sorted({name.partition(":")[0] for name in NAMES}))
def test_every_name_is_listed_and_takes_its_arguments(package):
    for name, before in NAMES.items():
        if not name.startswith(f"{package}:"):
            continue
        assert name.partition(":")[2].partition(".")[0] in import_module(package).__all__
        now = parameters_of(pkgutil.resolve_name(name))
        if "**settings" in now:
            now += [f"*{one}" for one in parameters_of(Settings)]
        for place, one in enumerate(before):
            # One that had to be given may have gained a default.
            found = now if one.startswith("*") else now[place : place + 1]
            assert one in [*found, *(other.partition("=")[0] for other in found)], name
        assert all("=" in one or one.startswith("**") for one in now if one not in before), name


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_there(command):
    assert FLAGS[command] and not set(FLAGS[command]) - set(flags_of(command))


@pytest.mark.filterwarnings("ignore::anynoise.AnynoiseWarning")
@pytest.mark.parametrize("part", program.PARTS, ids=lambda part: part.__name__)
def test_a_program_gets_the_same_results(part):
    results = {name: np.asarray(value) for name, value in part().items()}
    with np.load(FILES / f"{part.__name__}.npz") as stored:
        assert results.keys() == stored.keys()
        for name, expected in stored.items():
            assert (results[name].shape, results[name].dtype) == (expected.shape, expected.dtype), name
            if expected.dtype.kind == "f":
                assert_allclose(results[name], expected, atol=1e-4 * np.abs(expected).max(), err_msg=name)
            else:
                assert_array_equal(results[name], expected, name)


def test_every_recipe_means_what_it_did():
    for name, (text, _) in RECIPES.items():
        Path(name).write_text(text, "utf-8")
    for name, (_, before) in RECIPES.items():
        recipe = read_recipe(Path(name))
        now = json.loads(json.dumps(asdict(recipe)))
        # The blind mix had grey patches, though their share had to be given as 0.
        assert recipe.data.share_of_grey or recipe.data.noise != "blind", name
        now["data"]["grey_share"] = 0 if recipe.data.noise == "blind" else recipe.data.share_of_grey
        for key, value in before.items():
            kept = {inner: now[key][inner] for inner in value} if isinstance(value, dict) else now[key]
            assert kept == value, (name, key)


def test_an_unfinished_store_is_left_untouched_with_the_way_out(capsys):
    shutil.unpack_archive(FILES / "left.zip")
    before, command = files_of("."), ["denoise", "a.zarr", "-o", "b.zarr", "--model", "fast"]
    for flags in [], ["--skip-existing"]:
        assert main([*command, *flags]) == 1
        assert "Finish it with anynoise 0.1.0, or pass --overwrite" in capsys.readouterr().err
        assert files_of(".") == before
    assert main([*command, "--overwrite"]) == 0
    expected = anynoise.denoise(zarr.open_array("a.zarr")[...], axes="TYX", model="fast")
    assert_allclose(zarr.open_array("b.zarr")[...], expected, atol=1)
    assert not list(Path().glob(".*"))


def test_a_finished_file_is_not_denoised_again_in_place(capsys):
    shutil.unpack_archive(FILES / "left.zip")
    before = Path("done.tif").read_bytes()
    assert main(["denoise", "done.tif", "-o", "done.tif", "--overwrite"]) == 0
    assert "denoised already" in capsys.readouterr().err
    assert Path("done.tif").read_bytes() == before


def test_neighbours_that_are_handed_over_help_as_in_a_stack():
    movie = np.random.default_rng(0).normal(size=(5, 32, 40))
    near = {step: movie[1 + step] for step in (-1, 1, 2, 3)}
    expected = anynoise.denoise(movie, axes="TYX", across="T", model="fast")[1]
    assert_allclose(denoise_array(movie[1], "YX", Settings("fast"), neighbours=near), expected, atol=1e-5)


def test_take_over_leaves_a_graph_whole():
    assert take_over(b"graph", load_model("fast").info) == (b"graph", None)
