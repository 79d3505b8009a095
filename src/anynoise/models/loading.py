"""Find a model by name or path, and load it once."""

import os
from functools import lru_cache
from pathlib import Path

from anynoise.errors import ModelError
from anynoise.models.info import Model, ModelInfo

BUNDLED = Path(__file__).with_name("bundled")


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.onnx"))}


def find_model(model: str | os.PathLike[str]) -> Path:
    bundled = bundled_models()
    path = bundled[model] if isinstance(model, str) and model in bundled else Path(model)
    if not path.is_file():
        raise ModelError(f"{model}: no such model file, and the bundled models are {', '.join(bundled)}.")
    return path


def load_model(model: str | os.PathLike[str]) -> Model:
    path = find_model(model).resolve()
    status = path.stat()
    return _load(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _load(path: Path, *_changes_with_the_file: int) -> Model:
    from anynoise.models.onnx_runner import OnnxModel

    return OnnxModel(path)


def list_models() -> list[ModelInfo]:
    """The bundled models.

    Examples
    --------
    >>> "default" in [model.name for model in list_models()]
    True
    """
    return [load_model(name).info for name in bundled_models()]
