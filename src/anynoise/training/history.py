"""The stages of training behind a network, as its checkpoints and its model file keep them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from anynoise._version import __version__
from anynoise.training.manifest import Entry
from anynoise.training.recipe import Recipe, as_recorded


@dataclass
class History:
    """docs/models.md describes a stage's keys. Stages name their set of `pictures`, since many share one."""

    stages: list[dict[str, Any]] = field(default_factory=list)
    pictures: dict[str, dict[str, list[list[str]]]] = field(default_factory=dict)
    steps: int = 0  # of this run, which is several stages if it was resumed with changes
    seconds: float = 0

    def begin(
        self,
        recipe: Recipe,
        parent: str | None,
        trained: Sequence[Entry],
        held_out: Sequence[Entry],
        hardware: str,
    ) -> None:
        """A run that is resumed with nothing changed goes on with its stage."""
        used = {
            "trained": [list(entry) for entry in trained],
            "held_out": [list(entry) for entry in held_out],
        }
        key = hashlib.sha256(json.dumps(used).encode()).hexdigest()[:12]
        self.pictures[key] = used
        settings = {
            "recipe": as_recorded(recipe),
            "pictures": key,
            "hardware": hardware,
            "version": __version__,
        }
        if self.steps:  # This is applied after the last step, so the steps so far stand.
            self.stages[-1]["recipe"]["run"]["keep_parent"] = recipe.run.keep_parent
        if not (self.steps and settings.items() <= self.stages[-1].items()):
            self.stages.append({"parent": parent, "steps": 0, "seconds": 0.0, **settings})

    def advance(self, seconds: float) -> None:
        """By one step."""
        self.steps, self.seconds = self.steps + 1, self.seconds + seconds
        self.stages[-1]["steps"] += 1
        self.stages[-1]["seconds"] += seconds
