"""The trainer's megapixels a second, with each of its aids taken away or added in turn.

    python -m benchmarks.training PICTURES [--recipe recipes/default-cpu.toml] [--steps 40]

Each row is a whole run of the trainer, from making patches to the optimiser's step, on 24 of the pictures.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cyclopts import App

from anynoise.models.cores import usable_cores
from anynoise.models.headers import stored_info
from anynoise.training.pictures import find_pictures

app = App(help=__doc__)
WITHOUT_LAYERS = """
from anynoise.cli import main
from anynoise.training import compiled_layers
compiled_layers.libraries = dict
raise SystemExit(main())
"""
# A change to the recipe, the threads of each process, and the processes.
ROWS = {
    "One core": ("", 1, 1),
    "One core, PyTorch's layers": ("", 1, 1),
    "One core, PyTorch's layers in bfloat16": ('run.precision = "bf16-mixed"', 1, 1),
    "One core, no patch reused": ("data.reuse = 1", 1, 1),
    "Every core, as threads": ("", usable_cores(), 1),
    "Every core, as --devices": ("", 1, usable_cores()),
}


@app.default
def main(pictures: Path, recipe: Path = Path("recipes/default-cpu.toml"), steps: int = 40) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), find_pictures(pictures)
        for number, path in enumerate(found[:: max(1, len(found) // 24)]):
            (folder / f"{number}{path.suffix}").write_bytes(path.read_bytes())
        changed, model = folder / "recipe.toml", folder / "model.safetensors"
        for row, (change, threads, processes) in ROWS.items():
            lines = [f"extends = '{recipe.resolve()}'", 'data.manifest = ""', f"run.steps = {steps}", change]
            changed.write_text("\n".join([*lines, "run.minutes = 0.25"]), "utf-8")
            command = [
                "train",
                changed,
                "--data",
                folder,
                "-o",
                model,
                "--devices",
                str(processes),
                "--overwrite",
            ]
            environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
            start = ["-c", WITHOUT_LAYERS] if "PyTorch" in row else ["-m", "anynoise"]
            subprocess.run(
                [sys.executable, *start, *command], env=environment, check=True, capture_output=True
            )
            stage = stored_info(model).history[-1]
            data = stage["recipe"]["data"]
            # The clock starts after the first step.
            pixels = (stage["steps"] - 1) * processes * data["batch"] * data["patch"] ** 2
            print(f"{row}: {pixels / stage['seconds'] / 1e6:.2f} megapixels a second", flush=True)


if __name__ == "__main__":
    app()
