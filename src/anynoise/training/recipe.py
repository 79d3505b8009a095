"""Recipes: everything about a training run but the pictures, as a TOML file."""

import copy
import dataclasses
import difflib
import functools
import math
import os
import tomllib
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from anynoise.errors import TrainingError
from anynoise.nn.registry import Architecture
from anynoise.noise import NOISES

FORMAT_VERSION = 2
_PACKAGE = Path(__file__).parents[1]
# The wheel holds the recipes inside the package. A checkout has them beside src/.
SHIPPED = (_PACKAGE if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parents[1]) / "recipes"

_GREY_IN_THE_BLIND_MIX = 0.5


def _check_noise(key: str, noise: str, level: float | list[float], known: list[str]) -> None:
    if noise not in known:
        raise TrainingError(f"{key}.noise: {_unknown(noise, known)}")
    levels = level if isinstance(level, list) else [level, level]
    if not (len(levels) == 2 and 0 <= levels[0] <= levels[1] < math.inf):
        raise TrainingError(f"{key}.level is a number from 0 up, or a range such as [0, 55].")


@dataclass(frozen=True)
class Noise:
    noise: str = "gaussian"
    level: float | list[float] = 25

    def __post_init__(self) -> None:
        _check_noise("data.also", self.noise, self.level, list(NOISES))


@dataclass(frozen=True)
class Data:
    noise: str = "blind"
    level: float | list[float] = 25
    also: list[Noise] = field(default_factory=list)
    saved: bool = False
    grey_share: float | None = None
    chart_share: float = 0
    spot_share: float = 0
    told_share: float = 0.5
    manifest: str | None = None
    reuse: int = 1
    patch: int = 96
    batch: int = 8
    validation_share: float = 0.05

    def __post_init__(self) -> None:
        _check_noise("data", self.noise, self.level, ["blind", "pairs", *NOISES])
        if self.noise not in NOISES and self.also:
            raise TrainingError(f"data.also goes with a named noise, not {self.noise!r}.")
        if self.noise == "pairs" and self.grey_share:
            raise TrainingError("data.grey_share goes with a named noise or the blind mix, not 'pairs'.")
        if not (0 <= (self.grey_share or 0) <= 1 and 0 <= self.told_share <= 1):
            raise TrainingError("data.grey_share and data.told_share go from 0 to 1.")
        if min(self.chart_share, self.spot_share) < 0 or not self.chart_share + self.spot_share < 1:
            raise TrainingError("data.chart_share and data.spot_share are 0 or more, and under 1 together.")
        if min(self.patch, self.batch, self.reuse) < 1 or not 0 <= self.validation_share < 1:
            raise TrainingError(
                "data.patch, data.batch and data.reuse must be 1 or more, and data.validation_share under 1."
            )

    @property
    def share_of_grey(self) -> float:
        if self.grey_share is None:
            return _GREY_IN_THE_BLIND_MIX if self.noise == "blind" else 0
        return self.grey_share


@dataclass(frozen=True)
class Optimiser:
    kind: Literal["muon", "soap", "adamw"] = "muon"
    rate: float = 0.01
    weight_decay: float = 0.02
    warmup: int = 100
    cooldown: float = 0.8
    halve_every: int | None = None
    cosine_to: float | None = None
    clip: float = 1.0

    def __post_init__(self) -> None:
        others = (self.weight_decay, self.warmup, self.cooldown, self.cosine_to or 0, self.clip)
        if not (self.rate > 0 and all(value >= 0 for value in others)) or (self.halve_every or 1) < 0:
            raise TrainingError("optimiser.rate must be above 0, and its other numbers 0 or more.")


@dataclass(frozen=True)
class Run:
    steps: int = 1000
    minutes: float | None = None
    loss: Literal["balanced", "photometric", "faint-spots", "no-false-spots", "l1", "mse"] = "balanced"
    spot_weight: float = 0.25
    objective: Literal["supervised", "soft-ne", "noise2noise"] = "supervised"
    start_from: str | None = None
    keep_parent: float = 0
    followed_by: str | None = None
    seed: int = 0
    validate_every: int = 500
    precision: Literal["32-true", "bf16-mixed"] = "32-true"
    compile: bool = False

    def __post_init__(self) -> None:
        if min(self.steps, self.validate_every) < 1 or (self.minutes is not None and self.minutes <= 0):
            raise TrainingError("run.steps, run.validate_every and run.minutes must be above 0.")
        if not 0 <= self.keep_parent < 1 or (self.keep_parent and not self.start_from):
            raise TrainingError("run.keep_parent is 0 or more and under 1, and needs run.start_from.")
        if not self.spot_weight >= 0:
            raise TrainingError("run.spot_weight must be 0 or more.")


@dataclass(frozen=True)
class Recipe:
    """docs/training.md describes each key."""

    format: int = FORMAT_VERSION
    name: str = "model"
    description: str = ""
    licence: str = ""
    code: str = field(default="", compare=False)
    network: Architecture = field(default_factory=Architecture)
    data: Data = field(default_factory=Data)
    optimiser: Optimiser = field(default_factory=Optimiser)
    run: Run = field(default_factory=Run)

    def __post_init__(self) -> None:
        if (self.network.backbone == "fuser") != bool(self.run.followed_by and self.data.noise == "blind"):
            raise TrainingError("A fuser, and nothing else, trains on the blind mix with run.followed_by.")
        if self.run.objective == "noise2noise" and self.data.noise not in NOISES:
            raise TrainingError(
                "run.objective 'noise2noise' draws a named noise twice. "
                "For two real captures, train on 'pairs' with the second capture in clean/."
            )


def as_recorded(recipe: Recipe) -> dict[str, Any]:
    """As files keep it: without the folders of the manifest and the code, which are this machine's."""
    table = dataclasses.asdict(recipe)
    del table["code"]
    table["data"]["manifest"] = recipe.data.manifest and Path(recipe.data.manifest).name
    return table


def find_recipe(name: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """A file, or else a recipe that ships with anynoise, which may also be called recipes/NAME.toml."""
    path, shipped = folder / name, {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if path.is_file():
        return path
    is_bare, stem = Path(name).name == os.fspath(name), path.name.removesuffix(".toml")
    if stem in shipped and ((is_bare and not path.suffix) or path.resolve().parent.name == "recipes"):
        return shipped[stem]
    if is_bare and (not path.suffix or stem in shipped):
        raise TrainingError(f"{name}: no such file, and the recipes that ship are {', '.join(shipped)}.")
    return path


def read_recipe(path: str | os.PathLike[str], *changes: dict[str, Any]) -> Recipe:
    """Read and check a recipe, with tables of `changes` laid over it. Its name defaults to the file's."""
    table = functools.reduce(_merge, changes, {"name": Path(path).stem, **_read_table(find_recipe(path), ())})
    try:
        return parse_recipe(table)
    except TrainingError as error:
        raise TrainingError(f"{path}: {error}") from error


def _read_table(path: Path, heirs: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in heirs:
        raise TrainingError(f"{path}: this recipe extends itself.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TrainingError(f"{path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise TrainingError(f"{path}: not TOML in UTF-8 ({error}).") from error
    return _completed(table, path.parent, (*heirs, path.resolve()))


def recipe_from(table: Mapping[str, Any]) -> Recipe:
    """From the keys that a file in the working folder would have."""
    return parse_recipe(_completed(copy.deepcopy(dict(table)), Path(), ()))


def _completed(table: dict[str, Any], folder: Path, heirs: tuple[Path, ...]) -> dict[str, Any]:
    """With paths that hold from anywhere, over the keys of the recipe that it `extends`."""
    if isinstance(data := table.get("data"), dict) and isinstance(data.get("manifest"), str):
        data["manifest"] = data["manifest"] and str(folder / data["manifest"])
    names_backbone = isinstance(network := table.get("network"), dict) and "backbone" in network
    if isinstance(code := table.get("code", "." if names_backbone else None), str):
        table["code"] = str(folder / code)
    if "extends" not in table:
        return table
    inherited = _read_table(find_recipe(str(table.pop("extends")), folder), heirs)
    if names_backbone and ":" in str(table["network"]["backbone"]):
        theirs = inherited.get("network")
        if isinstance(theirs, dict) and theirs.get("backbone") != table["network"]["backbone"]:
            theirs.pop("options", None)  # They are another class's arguments.
    inherited.pop("name", None)
    return _merge(inherited, table)


def _merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)]
    return under | over | {key: _merge(under[key], over[key]) for key in both}


def parse_recipe(table: dict[str, Any]) -> Recipe:
    version = table.get("format", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise TrainingError(
            f"recipe format {version} is newer than this anynoise reads ({FORMAT_VERSION}); upgrade it."
        )
    recipe = _parse(Recipe, table, "")
    if version == 1 and (recipe.data.noise, recipe.data.grey_share) == ("blind", 0):
        # It had to be 0 then, and the blind mix made its grey patches all the same.
        return dataclasses.replace(recipe, data=dataclasses.replace(recipe.data, grey_share=None))
    return recipe


def _parse(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    hints, values = typing.get_type_hints(kind), {}
    for key, value in table.items():
        if key not in hints:
            raise TrainingError(_unknown(prefix + key, [prefix + name for name in hints]))
        if dataclasses.is_dataclass(hints[key]) and isinstance(value, dict):
            value = _parse(hints[key], value, f"{prefix}{key}.")
        elif hints[key] == list[Noise] and _fits(value, list[dict]):
            value = [_parse(Noise, item, f"{prefix}{key}.") for item in value]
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
    if hint == list[Noise]:
        return "a list of tables"
    names = {int: "a whole number", float: "a number", str: "text", bool: "true or false", list: "a list"}
    return names.get(origin or hint, "a table")


def _unknown(name: str, known: list[str]) -> str:
    return f"{name!r} is not known; the nearest is {difflib.get_close_matches(name, known, 1, 0)[0]!r}."
