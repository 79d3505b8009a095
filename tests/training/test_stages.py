"""A stage: its parent, its pictures, and the history that it leaves."""

import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image
from stored import RELEASED_FAST

from anynoise.errors import AnynoiseWarning, TrainingError
from anynoise.models import load_model
from anynoise.models.loading import load_network
from anynoise.nn.registry import build
from anynoise.training import train
from anynoise.training.manifest import hash_pixels, identify
from anynoise.training.parents import inherit
from anynoise.training.pictures import find_pictures
from anynoise.training.recipe import read_recipe

STORED = Path(__file__).with_name("files")
RECIPES = Path(__file__).parents[2] / "recipes"
FEW = {"data": {"patch": 32, "batch": 2, "manifest": ""}, "run": {"steps": 3}}


def small(**run):
    return read_recipe(STORED / "format-2.toml", {"run": {"steps": 2, **run}})


def test_a_bundled_stage_gives_the_same_weights_twice_from_its_parent(folder, tmp_path):
    shutil.copy(RELEASED_FAST, tmp_path / "any name.onnx")
    recipe, threads = read_recipe(RECIPES / "stages/fast-1.toml", FEW), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        paths = [train(recipe, folder, tmp_path / f"{name}.safetensors", device="cpu") for name in "ab"]
    finally:
        torch.set_num_threads(threads)
    assert load_model(paths[0]).info.digest == load_model(paths[1]).info.digest
    moved = load_network(paths[0]).backbone.stem.weight - load_network(RELEASED_FAST).backbone.stem.weight
    assert 0 < moved.abs().max() < 0.01


def test_each_stage_adds_to_its_parents_history(folder, tmp_path):
    first = load_model(train(small(), folder, tmp_path / "first.safetensors")).info
    parent = f"{first.name}@{first.digest}"
    second = load_model(
        train(small(start_from=parent, steps=3), folder, tmp_path / "second.safetensors")
    ).info
    assert [(stage["parent"], stage["steps"], stage["digest"]) for stage in second.history] == [
        (None, 2, first.digest),
        (parent, 3, second.digest),
    ]
    [used] = second.pictures.values()
    assert used["held_out"] == [["a.png", "", hash_pixels(folder / "a.png")]]
    assert [name for name, *_ in used["trained"]] == ["b.JPG", "small.png"]
    assert str(folder).encode() not in (tmp_path / "second.safetensors").read_bytes()


def test_a_share_of_the_parent_can_be_kept_also_after_the_run(folder, tmp_path):
    parent = STORED / "format-2.onnx"
    whole = load_network(train(small(start_from=str(parent)), folder, tmp_path / "a.safetensors"))
    recipe = small(start_from=str(parent), keep_parent=0.25)
    after = train(recipe, folder, tmp_path / "a.safetensors", resume=True)
    direct = train(recipe, folder, tmp_path / "b.safetensors")
    assert load_model(after).info.digest == load_model(direct).info.digest
    assert [stage["recipe"]["run"]["keep_parent"] for stage in load_model(after).info.history[1:]] == [0.25]
    before, trained, kept = (
        n.backbone.stem.weight for n in (load_network(parent), whole, load_network(after))
    )
    torch.testing.assert_close(kept, 0.25 * before + 0.75 * trained)


def test_a_parent_with_another_digest_is_refused(folder, tmp_path):
    with pytest.raises(TrainingError, match=r"needs fast@0123456789ab.*Put the file there"):
        train(small(start_from="fast@0123456789ab"), folder, tmp_path / "model.onnx")
    with pytest.raises(TrainingError, match="not the recipe's network"):
        train(small(start_from="fast"), folder, tmp_path / "model.onnx")


@pytest.mark.parametrize("name", ["default", "fast"])
def test_a_recipe_of_format_1_starts_from_a_bundled_name(folder, tmp_path, name):
    recipe = read_recipe(STORED / f"format-1-{name}.toml", {"optimiser": {"rate": 1e-9}})
    tuned, image = load_network(train(recipe, folder, tmp_path / "m.safetensors")), torch.rand(1, 3, 32, 32)
    torch.testing.assert_close(tuned(image), load_network(name)(image), atol=1e-5, rtol=0)


def test_a_grey_network_starts_near_its_colour_parent():
    grey, parent = build(read_recipe(RECIPES / "trials/grey.toml").network), load_network(RELEASED_FAST)
    inherit(grey, parent)
    image = torch.rand(1, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    assert (grey(image) - parent(image.expand(-1, 3, -1, -1))).std() < 0.02 * image.std()


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_manifest_knows_its_pictures_by_their_pixels(folder, tmp_path, encoding, newline):
    rows = [f"{name},Ünsplash,{hash_pixels(folder / name)}\n" for name in ("small.png", "a.png")]
    manifest = tmp_path / "pictures.csv"
    manifest.write_text("".join(["name,collection,pixels\n", *rows, "\n"]), encoding, newline=newline)
    for name, other in ("a.png", "1.tif"), ("small.png", "2.bmp"):
        Image.open(folder / name).save(tmp_path / other)
    found = identify(find_pictures(tmp_path), tmp_path, str(manifest))
    assert [(path.name, *entry[:2]) for path, entry in found.items()] == [
        ("2.bmp", "small.png", "Ünsplash"),
        ("1.tif", "a.png", "Ünsplash"),
    ]
    with pytest.warns(AnynoiseWarning, match="lacks 0 of the 2 pictures in pictures.csv, and has 1 others"):
        assert identify(find_pictures(folder), folder, str(manifest))[folder / "b.JPG"].collection == ""
    manifest.write_text("name;collection;pixels\na;b;c")
    with pytest.raises(TrainingError, match="not CSV in UTF-8 with the columns"):
        identify(find_pictures(folder), folder, str(manifest))


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*/*.toml")), ids=lambda path: path.stem)
def test_stages_and_trials_name_their_parent_by_digest(path):
    assert "@" in read_recipe(path).run.start_from
