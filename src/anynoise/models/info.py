"""What a model file says about itself, and what the engine asks of a model."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from anynoise.errors import ModelError

FORMAT_VERSION = 2
METADATA_KEY = "anynoise"
WEIGHT_PREFIX = "network."


@dataclass(frozen=True)
class ModelInfo:
    """A model's metadata; docs/models.md describes each field."""

    name: str
    channels: int
    units: Literal["any", "unit-range"]
    tiling: Literal["exact", "blended", "own"]
    halo: int
    alignment: int
    frames: int = 1
    pooling: dict[str, Any] = field(default_factory=dict, repr=False)
    description: str = ""
    licence: str = ""
    architecture: dict[str, Any] = field(default_factory=dict, repr=False)
    recipe: dict[str, Any] = field(default_factory=dict, repr=False)
    steps: int = 0
    parameters: int = 0
    bytes_per_pixel: int = 1024
    digest: str = ""
    told: bool = False
    history: list[dict[str, Any]] = field(default_factory=list, repr=False)
    pictures: dict[str, Any] = field(default_factory=dict, repr=False)
    layers: dict[str, Any] = field(default_factory=dict, repr=False)
    needs_told: bool = False

    def as_stored(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **dataclasses.asdict(self)}

    @classmethod
    def from_stored(cls, text: str | None, source: object) -> "ModelInfo":
        try:
            stored = json.loads(text or "")
            version = stored.pop("format")
            if version > FORMAT_VERSION:
                raise ModelError(
                    f"{source}: model format {version} is newer than this anynoise reads "
                    f"({FORMAT_VERSION}); upgrade anynoise."
                )
            return cls(**known_fields(cls, stored))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ModelError(
                f"{source}: not an anynoise model file; `anynoise train` writes them."
            ) from error


def known_fields(kind: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """A later version, or another tool, may have added keys of its own."""
    return {one.name: stored[one.name] for one in dataclasses.fields(kind) if one.name in stored}


class Model(Protocol):
    info: ModelInfo

    def find_noise(self, tiles: np.ndarray, threads: int, told: np.ndarray | None = None) -> np.ndarray:
        """What to subtract from float32 (batch, channels, Y, X), whose sides are aligned.

        A model with `info.told` also takes the noise in the tiles' units, as nn/told.py describes.
        One with `info.needs_told` cannot do without, and takes one level for all of a tile.
        """
        ...
