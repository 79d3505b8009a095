"""The networks that the experiments train: a recipe, what an experiment changes in it, and a scale."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anynoise.training.recipe import Recipe, read_recipe

NEVER_CUT = "Set12"
RECIPES = Path(__file__).resolve().parents[1] / "recipes"

Table = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    """A recipe with another noise, level, backbone options or keys of `run`.

    `length` multiplies the steps at the small and tiny scales; networks that are compared share it.
    """

    recipe: str
    noise: str | None = None
    level: float | None = None
    options: Table = field(default_factory=dict, hash=False)
    length: float = 1
    run: Table = field(default_factory=dict, hash=False)

    @property
    def name(self) -> str:
        changes = (self.options | self.run).items()
        options = [re.sub(r"[][ ]", "", f"{key}{value}") for key, value in changes]
        length = f"x{self.length}" if self.length != 1 else None
        parts = [self.recipe, self.noise, self.level, *options, length]
        return "_".join(str(part) for part in parts if part is not None)


@dataclass(frozen=True)
class Scale:
    """What differs from the papers.

    A test set other than Set12 is thinned to `most_images`, and the middle `crop` pixels are cut from each.
    """

    name: str
    shared: Table
    by_backbone: dict[str, Table]
    crop: int | None
    most_images: int | None
    patches: int
    sampler_steps: int = 1000
    levels: tuple[float, ...] = (5, 10, 15, 25, 35, 50, 70, 90)

    def recipe(self, variant: Variant) -> Recipe:
        path = RECIPES / f"{variant.recipe}.toml"
        data = {"noise": variant.noise, "level": variant.level}
        own = {
            "name": variant.name,
            "data": {key: value for key, value in data.items() if value is not None},
            "network": {"options": variant.options},
            "run": variant.run,
        }
        changes = [self.shared, self.by_backbone.get(read_recipe(path).network.backbone, {}), own]
        if self.name in ("small", "tiny"):
            changes.append({"run": {"steps": round(variant.length * read_recipe(path, *changes).run.steps)}})
        return read_recipe(path, *changes)


def _size(options: Table, steps: int, batch: int, patch: int, **run: str) -> Table:
    return {
        "network": {"options": options},
        "data": {"batch": batch, "patch": patch},
        "run": {"steps": steps, **run},
    }


# Few steps need a faster optimiser, and twins should differ in nothing but the wrapper.
_QUICK = {"kind": "muon", "rate": 0.01, "weight_decay": 0.02, "warmup": 30, "cooldown": 0.7, "clip": 1}
_SHORT_RUN: Table = {
    "optimiser": _QUICK | {"halve_every": None, "cosine_to": None},
    "run": {"loss": "mse", "precision": "bf16-mixed", "validate_every": 600},
}
_PLAIN = {"width": 48, "depth": 12}
# With no residual, the image itself passes through every layer, and 8 bits of it are too few.
_UNRESIDUAL = _size(_PLAIN, 600, 12, 96, precision="32-true")

SMALL = Scale(
    "small",
    _SHORT_RUN,
    {
        "dncnn": _size(_PLAIN, 600, 12, 96),
        "fdncnn": _UNRESIDUAL,
        "se-arch": _UNRESIDUAL,
        "ne-arch": _UNRESIDUAL,
        "swinir": _size({"width": 32, "groups": 2, "blocks": 2, "heads": 2, "drop_path": 0}, 600, 8, 96),
        "restormer": _size(
            {"width": 16, "blocks": [1, 1, 1], "heads": [1, 2, 4], "refinement": 1}, 400, 12, 64
        ),
        "idf": _size({}, 300, 16, 64, loss="l1") | {"optimiser": {"rate": 0.025, "clip": 0.1}},
    },
    crop=96,
    most_images=24,
    patches=1024,
)

_THIN = _size({"width": 24, "depth": 10}, 650, 4, 64)
# A few minutes a network on one processor core.
TINY = Scale(
    "tiny",
    _SHORT_RUN | {"run": _SHORT_RUN["run"] | {"precision": "32-true", "validate_every": 200}},
    {
        **dict.fromkeys(["fdncnn", "se-arch", "ne-arch"], _THIN),
        "dncnn": _size({"width": 24, "depth": 10, "batch_norm": False}, 650, 4, 64),
        "swinir": _size({"width": 16, "groups": 2, "blocks": 2, "heads": 1, "drop_path": 0}, 800, 2, 64),
        "restormer": _size({"width": 16, "blocks": [1, 1], "heads": [1, 2], "refinement": 0}, 650, 2, 48),
        "idf": _size({}, 200, 6, 32, loss="l1") | {"optimiser": {"rate": 0.025, "clip": 0.1}},
    },
    crop=96,
    most_images=24,
    patches=1024,
    sampler_steps=250,
    levels=(5, 10, 25, 50, 90),
)

_TOKEN = _size({"width": 4, "depth": 3}, 2, 2, 16)
SMOKE = Scale(
    "smoke",
    {"run": {"precision": "32-true"}},
    {
        **dict.fromkeys(["dncnn", "fdncnn", "se-arch", "ne-arch"], _TOKEN),
        "swinir": _size({"width": 4, "groups": 1, "blocks": 2, "heads": 1}, 2, 2, 16),
        "restormer": _size({"width": 4, "blocks": [1, 1], "heads": [1, 1], "refinement": 0}, 2, 2, 16),
        "idf": _size({"width": 4}, 2, 1, 16),
    },
    crop=16,
    most_images=2,
    patches=16,
    sampler_steps=3,
    levels=(10, 25, 50),
)

PAPER = Scale("paper", {}, {}, crop=None, most_images=None, patches=16384)

SCALES = {scale.name: scale for scale in (SMALL, TINY, PAPER, SMOKE)}
