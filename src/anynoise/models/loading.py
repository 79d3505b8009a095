"""Find a model by name or path, and load it once."""

import os
import sys
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from anynoise.errors import ModelError, needs_extra
from anynoise.models.headers import needs_torch, stored_info
from anynoise.models.info import Model, ModelInfo

if TYPE_CHECKING:
    from torch import nn

ModelChoice: TypeAlias = "str | os.PathLike[str] | nn.Module"

BUNDLED = Path(__file__).with_name("bundled")


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted([*BUNDLED.glob("*.onnx"), *BUNDLED.glob("*.safetensors")])}


def find_model(model: str | os.PathLike[str]) -> Path:
    bundled = bundled_models()
    path = bundled[model] if isinstance(model, str) and model in bundled else Path(model)
    if not path.is_file():
        raise ModelError(f"{model}: no such model file, and the bundled models are {', '.join(bundled)}.")
    return path


def load_model(model: ModelChoice) -> Model:
    if not isinstance(model, str | os.PathLike):
        if "torch" not in sys.modules or not isinstance(model, sys.modules["torch"].nn.Module):
            raise ModelError(f"A model is a name, a file or a torch.nn.Module, not a {type(model).__name__}.")
        from anynoise.models.torch_runner import from_module

        return from_module(model)
    path = find_model(model).resolve()
    status = path.stat()
    return _load(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _load(path: Path, *_changes_with_the_file: int) -> Model:
    if needs_torch(path):
        with needs_extra("torch", f"The model {path.stem}"):
            from anynoise.models.torch_runner import from_file

        return from_file(path)
    from anynoise.models.onnx_runner import OnnxModel

    return OnnxModel(path)


def list_models() -> list[ModelInfo]:
    """The bundled models.

    Examples
    --------
    >>> "default" in [model.name for model in list_models()]
    True
    """
    return [stored_info(path) or load_model(path).info for path in bundled_models().values()]
