"""Between PyTorch networks and model files: describing the one, and rebuilding it from the other."""

import copy
import hashlib
import math
import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from anynoise.errors import ModelError, needs_extra

with needs_extra("torch", "Loading a network"):
    import torch
    from torch import Tensor, nn

from anynoise.models.info import WEIGHT_PREFIX, ModelInfo
from anynoise.models.loading import find_model, load_model
from anynoise.nn import IDF, NormalizationEquivariant
from anynoise.nn.registry import Architecture, build
from anynoise.nn.statistics import CELL, local_halo
from anynoise.nn.unet import UNet
from anynoise.rounding import round_up

# Small enough for IDF's features to stay in a processor's cache; a GPU wants more at once.
_IDF_TILES = {"cpu": 128}
_IDF_TILE_ELSEWHERE = 1024
# Most networks that state no alignment take any multiple of this.
_USUAL_ALIGNMENT = 32


def load_network(model: str | os.PathLike[str]) -> nn.Module:
    """A bundled model, a model file or published weights as a PyTorch module, to fine-tune or to study.

    Examples
    --------
    >>> load_network("default")(torch.rand(1, 3, 64, 64)).shape
    torch.Size([1, 3, 64, 64])
    """
    loaded = load_model(model)
    if hasattr(loaded, "network"):
        return copy.deepcopy(loaded.network)
    import onnx

    weights = {
        weight.name.removeprefix(WEIGHT_PREFIX): torch.tensor(onnx.numpy_helper.to_array(weight))
        for weight in onnx.load(find_model(model), "protobuf", False).graph.initializer
        if weight.name.startswith(WEIGHT_PREFIX)
    }
    return rebuild(loaded.info.architecture, weights, model, spare=True)


def rebuild(
    architecture: Mapping[str, Any], weights: Mapping[str, Tensor], source: object, *, spare: bool = False
) -> nn.Module:
    """The network with these weights. A graph's constants are `spare`: they need no place in it."""
    with torch.random.fork_rng(devices=[]):
        network = build(Architecture(**architecture))
    wanted = network.state_dict()
    try:
        network.load_state_dict({name: weights[name] for name in weights if name in wanted or not spare})
    except RuntimeError as error:
        raise ModelError(f"{source}: its weights do not fit {architecture['backbone']}.") from error
    return network.eval()


class NoiseFinder(nn.Module):
    """What a network would remove. The engine subtracts it in the input's own precision.

    A wrapper that pools over the whole image is left out: the engine applies it, from `info.pooling`,
    so that all tiles share its statistics.
    """

    def __init__(self, network: nn.Module, info: ModelInfo) -> None:
        super().__init__()
        self.network, self.pooling = network, info.pooling

    def forward(self, image: Tensor, told: Tensor | None = None) -> Tensor:
        network: Any = self.network.backbone if self.pooling else self.network
        if isinstance(network, NormalizationEquivariant):
            return network.removed(image) if told is None else network.removed(image, told=told)
        if isinstance(network, IDF):
            output = network(image, tile=_IDF_TILES.get(image.device.type, _IDF_TILE_ELSEWHERE))
        else:
            output = network(image.clone())  # It may work in place.
        if not isinstance(output, Tensor) or output.shape != image.shape:
            returned = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ModelError(f"Given {tuple(image.shape)}, a denoiser returns that shape, not {returned}.")
        return output if self.pooling.get("form") == "residual" else image - output


def describe(network: nn.Module, architecture: Architecture, **labels: Any) -> ModelInfo:
    """The promises that this network can make on units and tiling."""
    wrapper = network if isinstance(network, NormalizationEquivariant) else None
    backbone: Any = wrapper.backbone if wrapper else network
    reach, alignment = getattr(backbone, "reach", None), getattr(backbone, "alignment", _USUAL_ALIGNMENT)
    pooling = {}
    if wrapper and wrapper.pooling == "local":
        alignment = math.lcm(alignment, CELL)
        reach = None if reach is None else local_halo(reach)
    elif wrapper:
        pooling = {
            key: getattr(wrapper, key) for key in ("pooling", "form", "eps", "target_mean", "target_std")
        }
    own_tiles = isinstance(backbone, IDF) and (pooling or not wrapper)
    tensors = (value for value in network.state_dict().values() if isinstance(value, Tensor))
    weights = b"".join(value.cpu().flatten().view(torch.uint8).numpy().tobytes() for value in tensors)
    return ModelInfo(
        channels=architecture.channels,
        frames=getattr(backbone, "frames", 1),
        units="any" if wrapper and wrapper.form != "input-only" and not wrapper.eps else "unit-range",
        tiling="own" if own_tiles else "blended" if reach is None or pooling else "exact",
        pooling=pooling,
        halo=round_up(32 if reach is None else reach, alignment),
        alignment=alignment,
        architecture=asdict(architecture),
        parameters=sum(weight.numel() for weight in network.parameters()),
        bytes_per_pixel=getattr(backbone, "bytes_per_pixel", ModelInfo.bytes_per_pixel),
        digest=hashlib.sha256(weights).hexdigest()[:12],
        told=isinstance(backbone, UNet) and backbone.told is not None,
        **labels,
    )
