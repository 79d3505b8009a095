"""Files of PyTorch weights: safetensors, and pickled checkpoints, of which only the tensors are read."""

import json
import pickle
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from anynoise.errors import ModelError
from anynoise.models.headers import is_safetensors
from anynoise.models.info import METADATA_KEY, ModelInfo

Weights = dict[str, Tensor]


def write_weights(network: nn.Module, info: ModelInfo) -> bytes:
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    return safetensors.torch.save(weights, {METADATA_KEY: json.dumps(info.as_stored())})


def read_weights(path: Path) -> Weights:
    if is_safetensors(path):
        try:
            return safetensors.torch.load(path.read_bytes())
        except safetensors.SafetensorError as error:
            raise ModelError(f"{path}: not a whole safetensors file.") from error
    stored = _unpickle(path)
    for container in ("state_dict", "params", "model"):
        if isinstance(stored, dict) and isinstance(dict.get(stored, container), dict):
            stored = stored[container]
    items = dict.items(stored) if isinstance(stored, dict) else ()
    return {name: value for name, value in items if isinstance(name, str) and isinstance(value, Tensor)}


class _Inert:
    """Stands in for every class or function that a checkpoint names, so that none is imported or run."""

    def __new__(cls, *_: Any, **__: Any) -> Any:
        return OrderedDict()


def _unpickle(path: Path) -> object:
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            zipped = file.read(2) == b"PK"
            foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else []
            file.seek(0)
            with torch.serialization.safe_globals([(_Inert, name) for name in foreign]):
                return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{path}: its tensors cannot be read without running code; use safetensors."
        ) from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ModelError(f"{path}: not a whole PyTorch checkpoint.") from error
