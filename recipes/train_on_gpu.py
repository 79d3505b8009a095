"""Train the bundled models further on a GPU, by the clock, and write them to a folder.

    python recipes/train_on_gpu.py PICTURES OUT [MINUTES]

It needs neither Cyclopts nor Dask, nor imagecodecs if PICTURES holds no colour PNG or TIFF. `default` gets
three quarters of the minutes, 6 unless given; compiling and export come on top.
"""

import sys
from pathlib import Path

from anynoise.models import load_model
from anynoise.training import train
from anynoise.training.recipe import read_recipe

if __name__ == "__main__":
    pictures, out, minutes = sys.argv[1], Path(sys.argv[2]), float([*sys.argv, 6][3])
    for name, share in (("default", 0.75), ("fast", 0.25)):
        run = {"start_from": f"{name}@{load_model(name).info.digest}", "minutes": share * minutes}
        recipe = read_recipe(Path(__file__).with_name(f"{name}.toml"), {"run": run})
        train(recipe, pictures, out / f"{name}.onnx", progress=lambda s: s.psnr and print(s, flush=True))
