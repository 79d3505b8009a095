"""Every experiment, and so every published recipe, for a few steps."""

from pathlib import Path

import numpy as np
import pytest
import torch
from pictures import colour_photo
from PIL import Image
from safetensors.torch import save_file

import anynoise
from anynoise.analysis import psnr
from anynoise.nn import IDF
from anynoise.nn.registry import build
from experiments.__main__ import main
from experiments.catalogue import EXPERIMENTS, run
from experiments.hold_out import hold_out
from experiments.idf_comparisons import EQUAL_SIZE
from experiments.idf_traces import trace
from experiments.lab import Lab, Trial, images
from experiments.scales import PAPER, RECIPES, SCALES, SMOKE, Variant
from experiments.wne_sweeps import SWEEPS


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = tmp_path_factory.mktemp("experiments")
    pairs = [
        f"{name}/{part}" for name in ("SIDD-held-out", "SIDD60", "CC15", "ct") for part in ("noisy", "clean")
    ]
    rng = np.random.default_rng(0)
    for name in ["Set12", "BSD68", "CBSD68", "McMaster", *pairs]:
        (root / name).mkdir(parents=True)
        for number in range(2):
            picture = colour_photo()[60 * number :, 50:][:24, :24] + rng.normal(
                0, 0.05 * ("noisy" in name), (24, 24, 3)
            )
            Image.fromarray(np.uint8(255 * picture.clip(0, 1))).save(root / name / f"{number}.png")
    torch.manual_seed(0)
    for name in ("idf_g_15", "idf_gp"):
        save_file(IDF(width=4).state_dict(), root / f"{name}.safetensors")
    return Lab(SMOKE, root / "runs", root, root / "McMaster", root / "SIDD60")


# They share trained networks, so they are one test: apart, each worker would train them all again.
def test_every_experiment_runs_and_every_recipe_of_the_papers_is_trained(lab, tmp_path):
    for name in EXPERIMENTS:
        page = run(name, lab, tmp_path).read_text(encoding="utf-8")
        assert "not run" not in page, name
        assert "| nan" not in page, name
        assert (f"{name}.webp" in page) == (tmp_path / f"{name}.webp").exists(), name
    trained = {path.stem.split("_")[0] for path in lab.runs.glob("smoke/*.safetensors")}
    bundled = ("idf-cpu", *(model.name for model in anynoise.list_models() if model.name != "idf"))
    assert trained | {"idf"} == {
        path.stem for path in RECIPES.glob("*.toml") if not path.stem.startswith(bundled)
    }


def test_the_command_marks_what_it_lacks(tmp_path, capsys):
    main(["wne-swinir", "wne-j*", "--tests", str(tmp_path), "--runs", str(tmp_path), "--out", str(tmp_path)])
    pages = [Path(line).read_text(encoding="utf-8") for line in capsys.readouterr().out.splitlines()]
    assert "| WNE | not run |" in pages[0]
    assert "swinir_25 is not trained" in pages[1]
    with pytest.raises(SystemExit):
        main(["wne-nothing", "--tests", str(tmp_path)])


@pytest.mark.parametrize("rule", ["kernel", "image"])
def test_stopping_read_from_a_trace_is_the_networks_own(lab, rule):
    trial, network = Trial("McMaster", "gaussian", 25), lab.network("idf_g_15")
    traced = trace(lab, "idf_g_15", trial)
    network.stopping, network.threshold = rule, getattr(traced, rule)[:, 1].mean()
    noisy, clean = next(lab.batches(trial))
    steps = list(network.iterate(noisy))
    score, iterations = traced.stopped(rule, network.threshold)
    assert iterations == sum(step.active.sum() for step in steps) / 2
    assert score == pytest.approx(np.mean(list(map(psnr, images(steps[-1].image), images(clean)))), abs=1e-3)


def test_training_ahead_needs_no_test_sets_and_says_what_it_left(lab, tmp_path, capsys):
    flags = ["--train-only", "1", "--scale", "smoke", "--pairs", str(lab.pairs), "--runs", str(tmp_path)]
    main(["idf-training-noise", *flags])
    *left, made = sorted(capsys.readouterr().out.splitlines(), key=lambda line: Path(line).is_file())
    assert [line.endswith("is not trained") for line in left] == [True] * 3
    assert Path(made) == tmp_path / "smoke/idf-pairs_x2.safetensors"
    assert Path(made).is_file()


def test_a_photographs_blocks_are_held_out_together(tmp_path):
    names = [f"{photograph}_{block}.png" for photograph in range(4) for block in range(2)]
    for part in ("noisy", "clean"):
        (tmp_path / "blocks" / part).mkdir(parents=True)
        for name in names:
            Image.new("RGB", (4, 4)).save(tmp_path / "blocks" / part / name)
    hold_out(tmp_path / "blocks", tmp_path)
    for folder, wanted in (("SIDD-training", names[2:6]), ("SIDD-held-out", names[:2] + names[6:])):
        for part in ("noisy", "clean"):
            assert sorted(path.name for path in (tmp_path / folder / part).iterdir()) == wanted


@pytest.mark.parametrize("scale", ["small", "tiny"])
def test_networks_that_are_compared_train_equally_long(scale):
    for panel in (panel for panels in SWEEPS.values() for panel in panels):
        recipes = [SCALES[scale].recipe(variant) for variant in panel.networks.values()]
        assert len({(r.run.steps, r.data.batch, r.data.patch, r.optimiser, r.run.loss) for r in recipes}) == 1


def test_equal_size_rivals_are_near_idfs_size():
    for variant in EQUAL_SIZE.values():
        with torch.device("meta"):
            network = build(PAPER.recipe(variant).network)
        assert 35_000 < sum(weight.numel() for weight in network.parameters()) < 55_000, variant


def test_the_paper_scale_is_the_recipe_itself():
    recipe = PAPER.recipe(Variant("ne-arch", level=50, length=0.5))
    assert (recipe.run.steps, recipe.data.batch, recipe.data.level, recipe.network.options) == (
        900_000,
        128,
        50,
        {},
    )
