"""Which model files the compiled layers can run, and where their graphs hand over."""

from anynoise.models.info import WEIGHT_PREFIX, ModelInfo
from anynoise.models.native.graph import Graph
from anynoise.models.native.kernels import WIDTH_STEP
from anynoise.models.native.libraries import libraries
from anynoise.models.native.unet import CompiledUNet

_BACKBONE = f"{WEIGHT_PREFIX}backbone."
_OPTIONS = {"up": "nearest", "outliers": True, "context": True, "mix": 1, "head": 1}


def take_over(data: bytes, info: ModelInfo) -> tuple[bytes, CompiledUNet | None]:
    """The graph that is left for ONNX Runtime, and the U-Net that goes on from its outputs, if any."""
    if not (libraries() and _is_known(info)):
        return data, None
    graph, fastest = Graph(data), next(iter(libraries().values()))
    try:
        unet = CompiledUNet(graph.weights(_BACKBONE), info.architecture["options"]["depths"], fastest)
        # The wrapper's statistics and the context's survey stay in the graph.
        z = graph.first_input("Conv", f"{_BACKBONE}stem.weight")
        figures = graph.first_input("Conv", f"{_BACKBONE}context.read.0.weight")
        spread = graph.first_input("Mul", "noise")
    except (KeyError, ValueError):  # Another tool has rewritten the graph, so it runs as it stands.
        return data, None
    return graph.ending_at([z, figures, spread]), unet


def _is_known(info: ModelInfo) -> bool:
    options = info.architecture.get("options", {})
    return (
        info.architecture.get("backbone") == "unet"
        and info.channels == 3
        and options == _OPTIONS | {key: options.get(key) for key in ("widths", "depths")}
        and info.architecture["wrapper"].get("form") == "residual"
        and not any(width % WIDTH_STEP for width in options["widths"])
    )
