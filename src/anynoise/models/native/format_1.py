"""Model files of format 1 list no operations. The one network that ran compiled then gets its list here."""

from typing import Any

from anynoise.models.info import ModelInfo
from anynoise.models.native.kernels import WIDTH_STEP
from anynoise.models.native.rims import Operation

_OPTIONS = {"up": "nearest", "outliers": True, "context": True, "mix": 1, "head": 1}


def operations_of(info: ModelInfo) -> list[Operation]:
    """Empty for any other network."""
    options = info.architecture.get("options", {})
    if not (
        (info.architecture.get("backbone"), info.channels) == ("unet", 3)
        and options == _OPTIONS | {key: options.get(key) for key in ("widths", "depths")}
        and info.architecture["wrapper"].get("form") == "residual"
        and not any(width % WIDTH_STEP for width in options["widths"])
    ):
        return []
    operations: list[Operation] = []

    def add(do: str, *inputs: str, **options: Any) -> str:
        operations.append({"do": do, "from": inputs, "to": str(len(operations)), "options": options})
        return operations[-1]["to"]

    def stage(number: int, x: str) -> str:
        for block in range(options["depths"][number]):
            x = add("block", x, layer=f"stages.{number}.{block}")
        return x

    fine = stage(0, add("convolve", "z", layer="stem", stride=2))
    middle = stage(1, add("convolve", fine, layer="down.0", stride=2))
    x, seen = add("convolve", middle, layer="down.1", stride=2), "surveyed"
    for layer in ("context.read.0", "context.read.2"):
        seen = add("convolve", seen, layer=layer, relu=True)
    x = add("modulate", x, *(add("convolve", seen, layer=f"context.{name}") for name in ("gain", "shift")))
    for level, skip in enumerate((middle, fine)):
        x = add("add_enlarged", skip, add("convolve", stage(2 + level, x), layer=f"up.{level}.0"))
    add(
        "finish",
        stage(4, x),
        "z",
        estimate="head_estimate",
        gate="head_gate",
        outliers="head_outliers",
        gain=30,
    )
    return operations
