"""Recipes: everything about a training run but the pictures, as a TOML file."""

import dataclasses
import difflib
import os
import tomllib
import types
import typing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from anynoise.errors import TrainingError
from anynoise.nn.registry import Architecture
from anynoise.noise import NOISES

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Data:
    noise: str = "blind"
    level: float | list[float] = 25
    saved: bool = False
    patch: int = 96
    batch: int = 8
    validation_share: float = 0.05

    def __post_init__(self) -> None:
        if self.noise not in (known := ["blind", *NOISES]):
            raise TrainingError(f"data.noise: {_unknown(self.noise, known)}")
        if isinstance(self.level, list) and not (
            len(self.level) == 2 and 0 <= self.level[0] <= self.level[1]
        ):
            raise TrainingError("data.level is a number, or a range such as [0, 55].")
        if min(self.patch, self.batch) < 1 or not 0 <= self.validation_share < 1:
            raise TrainingError(
                "data.patch and data.batch must be 1 or more, and data.validation_share under 1."
            )


@dataclass(frozen=True)
class Optimiser:
    kind: Literal["muon", "adamw"] = "muon"
    rate: float = 0.01
    weight_decay: float = 0.02
    warmup: int = 100
    cooldown: float = 0.8
    clip: float = 1.0


@dataclass(frozen=True)
class Run:
    steps: int = 1000
    minutes: float | None = None
    loss: Literal["balanced", "l1", "mse"] = "balanced"
    start_from: str | None = None
    seed: int = 0
    validate_every: int = 500
    precision: Literal["32-true", "bf16-mixed"] = "32-true"
    compile: bool = False

    def __post_init__(self) -> None:
        if min(self.steps, self.validate_every) < 1 or (self.minutes is not None and self.minutes <= 0):
            raise TrainingError("run.steps, run.validate_every and run.minutes must be above 0.")


@dataclass(frozen=True)
class Recipe:
    """docs/training.md describes each key."""

    format: int = FORMAT_VERSION
    name: str = "model"
    description: str = ""
    licence: str = ""
    network: Architecture = field(default_factory=Architecture)
    data: Data = field(default_factory=Data)
    optimiser: Optimiser = field(default_factory=Optimiser)
    run: Run = field(default_factory=Run)


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    """Read and check a recipe. Its name defaults to the file's."""
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        return parse_recipe({"name": Path(path).stem, **table})
    except OSError as error:
        raise TrainingError(f"{path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise TrainingError(f"{path}: not TOML in UTF-8 ({error}).") from error
    except TrainingError as error:
        raise TrainingError(f"{path}: {error}") from error


def parse_recipe(table: dict[str, Any]) -> Recipe:
    version = table.get("format", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise TrainingError(
            f"recipe format {version} is newer than this anynoise reads ({FORMAT_VERSION}); upgrade it."
        )
    return _parse(Recipe, table, "")


def _parse(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    hints, values = typing.get_type_hints(kind), {}
    for key, value in table.items():
        if key not in hints:
            raise TrainingError(_unknown(prefix + key, [prefix + name for name in hints]))
        if dataclasses.is_dataclass(hints[key]) and isinstance(value, dict):
            value = _parse(hints[key], value, f"{prefix}{key}.")
        elif not _fits(value, hints[key]):
            raise TrainingError(f"{prefix}{key} is {value!r}, but must be {_describe(hints[key])}.")
        values[key] = value
    return kind(**values)


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return value in parts
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, part) for part in parts)
    if origin is list:
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    return type(value) in ((int, float) if hint is float else (origin or hint,))


def _describe(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin in (types.UnionType, typing.Union):
        return " or ".join(_describe(part) for part in parts if part is not types.NoneType)
    names = {int: "a whole number", float: "a number", str: "text", bool: "true or false", list: "a list"}
    return names.get(origin or hint, "a table")


def _unknown(name: str, known: list[str]) -> str:
    return f"{name!r} is not known; the nearest is {difflib.get_close_matches(name, known, 1, 0)[0]!r}."
