"""Write a trained network as a model file: an ONNX graph or safetensors, with its weights and metadata."""

import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from anynoise.atomic import writing
from anynoise.models.info import METADATA_KEY, WEIGHT_PREFIX, ModelInfo
from anynoise.models.rebuilding import NoiseFinder, describe
from anynoise.models.weights import write_weights
from anynoise.rounding import round_up
from anynoise.training.recipe import Recipe


def export(network: nn.Module, recipe: Recipe, steps: int, path: Path) -> None:
    info = describe(
        network,
        recipe.network,
        name=recipe.name,
        description=recipe.description,
        licence=recipe.licence,
        recipe=asdict(recipe),
        steps=steps,
    )
    with writing(path, overwrite=True) as file:
        file.write(serialise(network, info, path.suffix))


def serialise(network: nn.Module, info: ModelInfo, suffix: str) -> bytes:
    if suffix == ".safetensors":
        return write_weights(network, info)
    model = _trace(network, info)
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(info.as_stored())})
    return model.SerializeToString()


class _OnTheGrid(NoiseFinder):
    """Tells the tracer that the engine aligns its tiles, which spares the graph its padding and cropping."""

    def __init__(self, network: nn.Module, info: ModelInfo) -> None:
        super().__init__(network, info)
        self.alignment = info.alignment

    def forward(self, image: Tensor) -> Tensor:
        sides = (side // self.alignment * self.alignment for side in image.shape[2:])
        return super().forward(image.view(*image.shape[:2], *sides))


def _trace(network: nn.Module, info: ModelInfo) -> onnx.ModelProto:
    channels, alignment = info.channels * info.frames, info.alignment
    side = round_up(32, alignment)
    sides = {2: alignment * torch.export.Dim("rows"), 3: alignment * torch.export.Dim("columns")}
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _OnTheGrid(network, info).eval(),
                (torch.rand(2, channels, side, side + alignment),),
                input_names=["image"],
                output_names=["noise"],
                dynamic_shapes=[{0: torch.export.Dim("batch"), **sides}],
                opset_version=18,
                dynamo=True,
                optimize=False,  # Folding would rename the weights; the runtime folds them anyway.
                verbose=False,
            )
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold paths of the machine that it ran on.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    # State that the graph does not use, such as BatchNorm's counter, is needed to rebuild the network.
    stored = {weight.name for weight in graph.initializer}
    graph.initializer.extend(
        onnx.numpy_helper.from_array(value.numpy(), WEIGHT_PREFIX + name)
        for name, value in network.state_dict().items()
        if WEIGHT_PREFIX + name not in stored
    )
    return model
