"""Tell the kinds of model file apart by their first bytes, without importing PyTorch."""

import json
from pathlib import Path

from anynoise.errors import ModelError
from anynoise.models.info import METADATA_KEY, ModelInfo

_ZIP, _PICKLE = b"PK\x03\x04", b"\x80"


def is_safetensors(path: Path) -> bool:
    """It starts with the length of its JSON header, in eight bytes."""
    return _start(path)[4:] == b"\0\0\0\0{"


def needs_torch(path: Path) -> bool:
    return is_safetensors(path) or _start(path).startswith((_ZIP, _PICKLE))


def stored_info(path: Path) -> ModelInfo | None:
    """The metadata of a safetensors file that anynoise wrote."""
    if not is_safetensors(path):
        return None
    try:
        with path.open("rb") as file:
            length = min(int.from_bytes(file.read(8), "little"), path.stat().st_size)
            text = json.loads(file.read(length)).get("__metadata__", {}).get(METADATA_KEY)
    except (ValueError, AttributeError) as error:
        raise ModelError(f"{path}: not a whole safetensors file.") from error
    return None if text is None else ModelInfo.from_stored(text, path)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(9)
