"""Between PyTorch networks and model files: describing the one, and rebuilding it from the other."""

import hashlib
import math
import os
from dataclasses import asdict
from typing import Any

import onnx
import torch
from torch import nn

from anynoise.models.info import ModelInfo
from anynoise.models.loading import find_model, load_model
from anynoise.nn import NormalizationEquivariant
from anynoise.nn.registry import Architecture, build
from anynoise.nn.statistics import CELL, local_halo

WEIGHT_PREFIX = "network."


def load_network(model: str | os.PathLike[str]) -> nn.Module:
    """A bundled model or a model file as a PyTorch module, to fine-tune or to study."""
    network = build(Architecture(**load_model(model).info.architecture))
    stored = {
        weight.name: weight for weight in onnx.load(find_model(model), "protobuf", False).graph.initializer
    }
    network.load_state_dict(
        {
            name: torch.tensor(onnx.numpy_helper.to_array(stored[WEIGHT_PREFIX + name]))
            for name in network.state_dict()
        }
    )
    return network.eval()


def describe(network: nn.Module, architecture: Architecture, **labels: Any) -> ModelInfo:
    """The promises that this network can make on units and tiling."""
    wrapper = network if isinstance(network, NormalizationEquivariant) else None
    backbone: Any = wrapper.backbone if wrapper else network
    reach, alignment = getattr(backbone, "reach", None), getattr(backbone, "alignment", 1)
    if wrapper and wrapper.pooling == "local":
        alignment = math.lcm(alignment, CELL)
        reach = None if reach is None else local_halo(reach)
    elif wrapper:
        reach = None
    weights = b"".join(value.cpu().numpy().tobytes() for value in network.state_dict().values())
    return ModelInfo(
        channels=architecture.channels,
        units="any" if wrapper and wrapper.form != "input-only" and not wrapper.eps else "unit-range",
        tiling="blended" if reach is None else "exact",
        halo=alignment * math.ceil((32 if reach is None else reach) / alignment),
        alignment=alignment,
        architecture=asdict(architecture),
        parameters=sum(weight.numel() for weight in network.parameters()),
        bytes_per_pixel=getattr(backbone, "bytes_per_pixel", ModelInfo.bytes_per_pixel),
        digest=hashlib.sha256(weights).hexdigest()[:12],
        **labels,
    )
