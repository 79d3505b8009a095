"""Time a model's compiled layers, in each build that this processor runs, beside its whole graph.

    python -m benchmarks.layers [--model default] [--side 1400]

Each denoises one RGB tile on one thread.
"""

from functools import partial
from unittest.mock import patch

import numpy as np
from cyclopts import App

from anynoise.models.loading import find_model
from anynoise.models.native import choosing
from anynoise.models.native.libraries import libraries
from anynoise.models.onnx_runner import OnnxModel
from benchmarks.timing import median_seconds

app = App(help=__doc__)


@app.default
def main(model: str = "default", side: int = 1400, rounds: int = 3) -> None:
    tile = np.random.default_rng(0).random((1, 3, side, side), np.float32)
    builds = {"ONNX Runtime alone": {}} | {name: {name: library} for name, library in libraries().items()}
    rivals = {}
    for name, build in builds.items():
        with patch.multiple(choosing, libraries=build.copy, KNOWN_FASTER=build):
            rivals[name] = partial(OnnxModel(find_model(model)).find_noise, tile, 1)
    told = np.float32([0.1, 0.025, 1]).reshape(1, 3, 1, 1)
    rivals["The fastest, told the noise"] = partial(OnnxModel(find_model(model)).find_noise, tile, 1, told)
    for name, seconds in median_seconds(rivals, rounds).items():
        print(f"{name}: {seconds / side**2 * 1e6:.2f} s a megapixel")


if __name__ == "__main__":
    app()
