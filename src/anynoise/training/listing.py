"""Trace a U-Net into the list of operations that the compiled layers run."""

import operator
from typing import Any

from torch import fx, nn

from anynoise.models.native.kernels import WIDTH_STEP
from anynoise.models.native.program import IN_PLACE
from anynoise.models.native.rims import Operation
from anynoise.nn import NormalizationEquivariant
from anynoise.nn.context import scaled_and_shifted
from anynoise.nn.told import modulated
from anynoise.nn.unet import OUTLIER_GAIN, Block, UNet, gated_noise

_LIKE_ITS_FUNCTION = {scaled_and_shifted: "modulate", modulated: "modulate_cells"}


class _NotCompiledError(Exception):
    """Its message names what the compiled layers lack."""


class _Tracer(fx.Tracer):
    traced_func_name = "layers"

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Block) or super().is_leaf_module(module, name)


def list_layers(network: nn.Module) -> dict[str, Any]:
    """A model file's `layers`: its `operations`, or why it was `refused` them."""
    try:
        return {"operations": _operations(network)}
    except _NotCompiledError as lacking:
        return {"refused": f"the compiled layers lack {lacking}"}


def _operations(network: nn.Module) -> list[Operation]:
    if not (isinstance(network, NormalizationEquivariant) and type(unet := network.backbone) is UNet):
        raise _NotCompiledError("this network")
    wrapper = network.form, network.eps, network.target_mean, network.target_std
    if not unet.context or wrapper != ("residual", 0, 0, 1):
        raise _NotCompiledError("a U-Net without context, or in another wrapper than the bundled ones'")
    graph = _Tracer(autowrap_functions=(gated_noise, *_LIKE_ITS_FUNCTION)).trace(unet)  # type: ignore[arg-type]
    *_, output = graph.nodes
    listed: dict[fx.Node, Operation] = {}

    def add(node: fx.Node) -> str:
        if node.op != "placeholder" and node not in listed:
            do, inputs, options = _translate(node, unet)
            listed[node] = {"do": do, "from": [*map(add, inputs)], "to": node.name, "options": options}
        return node.name

    add(output.args[0])
    operations = [listed[node] for node in graph.nodes if node in listed]
    for index, step in enumerate(operations):
        if step["do"] in IN_PLACE and any(
            step["from"][0] in later["from"] for later in operations[index + 1 :]
        ):
            raise _NotCompiledError(f"a way to keep {step['from'][0]}")
    return operations


def _translate(node: Any, unet: UNet) -> tuple[str, list[fx.Node], dict[str, Any]]:
    """The one operation that ends at this node, and its inputs."""

    def layer_at(node: Any) -> Any:
        return unet.get_submodule(node.target) if node.op == "call_module" else None

    def convolution(node: Any, *plus: fx.Node, relu: bool = False) -> Any:
        layer = layer_at(node)
        # The image comes with a rim of one pixel, and features with none.
        rim = int(node.args[0].name == "z")
        if not (
            isinstance(layer, nn.Conv2d)
            and layer.padding == (rim, rim)
            and layer.out_channels % WIDTH_STEP == 0
        ):
            raise _NotCompiledError(f"{node.target}: {layer}")
        return (
            "convolve",
            [node.args[0], *plus],
            {"layer": node.target, "stride": layer.stride[0], "relu": relu},
        )

    layer, inputs = layer_at(node), node.all_input_nodes
    if isinstance(layer, Block) and layer.mix.kernel_size == (1, 1):
        return "block", inputs, {"layer": node.target}
    if isinstance(layer, nn.ReLU):
        return convolution(*(inputs[0].args if inputs[0].target is operator.add else inputs), relu=True)
    if isinstance(layer, nn.Conv2d):
        return convolution(node)
    if node.target is operator.add and isinstance(layer_at(inputs[0]), nn.Upsample):
        return "add_enlarged", [inputs[1], inputs[0].args[0]], {}
    if node.target in _LIKE_ITS_FUNCTION:
        return _LIKE_ITS_FUNCTION[node.target], inputs, {}
    if node.target is gated_noise:
        z, estimate, gate, outliers = node.args
        if outliers is None or layer_at(estimate).kernel_size != (1, 1):
            raise _NotCompiledError("a head without outliers, or wider than a pixel")
        names = {"estimate": estimate.target, "gate": gate.target, "outliers": outliers.target}
        return "finish", [estimate.args[0], z], {**names, "gain": OUTLIER_GAIN}
    raise _NotCompiledError(f"{node.name} after {inputs[0].name}" if inputs else node.name)
