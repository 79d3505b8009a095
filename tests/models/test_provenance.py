"""Where each bundled model came from, and what it gave when it was bundled."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from stored import RELEASED_FAST

from anynoise.models import list_models, load_model
from anynoise.training.manifest import Entry, read_manifest
from anynoise.training.recipe import as_recorded, parse_recipe, read_recipe
from recipes import bundle

RECIPES = Path(bundle.__file__).parent


@pytest.mark.parametrize("model", [*(model.name for model in list_models()), RELEASED_FAST])
def test_a_digest_keeps_giving_its_reference_output(model):
    expected = np.load(bundle.REFERENCES / f"{load_model(model).info.digest}.npy")
    assert_allclose(bundle.outputs(model), expected, atol=1e-4)


@pytest.mark.parametrize("name, first", [("default", "9675516f0321"), ("fast", "236bd140edc3")])
def test_every_stage_has_its_recipe_its_parent_and_its_pictures(name, first):
    info = load_model(name).info
    digests = [first, *(stage["digest"] for stage in info.history)]
    assert digests[-1] == info.digest != first
    for number, stage in enumerate(info.history, 1):
        recipe = read_recipe(RECIPES / f"stages/{name}-{number}.toml")
        assert as_recorded(parse_recipe(stage["recipe"])) == as_recorded(recipe)
        assert stage["parent"] == recipe.run.start_from == f"{name}@{digests[number - 1]}"
        used = {Entry(*row) for rows in info.pictures[stage["pictures"]].values() for row in rows}
        assert used and used <= set(read_manifest(Path(recipe.data.manifest)))


def test_the_card_shows_the_files_history():
    assert bundle.card() == bundle.CARD.read_text("utf-8")
    assert all(f"`{load_model(name).info.digest}`" in bundle.card() for name in ("default", "fast"))
