"""Install this platform's wheel and the pure one as a user would, and compare what they make of a file.

    python .ci/try_wheels.py FOLDER [PYTHON ...]

Each goes into a new environment of each Python, where nothing may be built. Needs uv.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SAMPLE = Path(__file__).parents[1] / "examples/cat.png"
LAYERS = "from anynoise.models.native.libraries import libraries; print(*libraries())"
DIFFERENCE = "import sys, numpy as n; a, b = map(n.load, sys.argv[1:]); print(abs(a - b).max() / 255)"
TOLERANCE = 1e-4  # of the picture's range


def run(*command: str | Path) -> str:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, env=variables, text=True).strip()


def try_wheels(folder: Path, python: str, scratch: Path) -> None:
    results = []
    [pure] = folder.glob("*-none-any.whl")
    version = pure.name.split("-")[1]
    for kind, wanted in ("own", ["--find-links", folder, f"anynoise=={version}"]), ("pure", [pure]):
        programs = scratch / kind / ("Scripts" if os.name == "nt" else "bin")
        run("uv", "venv", "-q", "--python", python, scratch / kind)
        install = ["uv", "pip", "install", "-q", "--python", scratch / kind, "--only-binary", ":all:"]
        run(*install, pure)  # Only this brings the libraries, so that no index is asked for our name.
        run(*install, "--no-index", "--no-deps", "--reinstall", *wanted)
        results.append(scratch / f"{kind}.npy")
        run(programs / "anynoise", "denoise", SAMPLE, "-o", results[-1], "--dtype", "float32", "-q")
        layers = run(programs / "python", "-c", LAYERS)
        print(f"{run(programs / 'python', '--version')}, {kind} wheel: layers {layers or 'none'}", flush=True)
        if bool(layers) != (kind == "own"):
            sys.exit("Only the platform's own wheel has layers, and they must load.")
    difference = float(run(programs / "python", "-c", DIFFERENCE, *results))
    print(f"They differ by at most {difference:.1e} of the range.")
    if not difference <= TOLERANCE:
        sys.exit(f"That is over {TOLERANCE}.")


if __name__ == "__main__":
    for python in sys.argv[2:] or [sys.executable]:
        with tempfile.TemporaryDirectory() as scratch:
            try_wheels(Path(sys.argv[1]), python, Path(scratch))
