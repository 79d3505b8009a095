"""Build all that a release needs, on any one machine, and check it as an index would.

    python build_wheels.py [FOLDER]

That is the source archive, a wheel for each platform in hatch_build.py, and a pure wheel.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hatch_build import PLATFORMS, PURE

MOST_BYTES = 25_000_000


def run(*words: str | Path, **variables: str) -> str:
    command = [sys.executable, "-m", *words]
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{words[0]} failed.")
    return done.stdout


def build(source: Path, kind: str, folder: Path, **variables: str) -> Path:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        run("build", "--no-isolation", f"--{kind}", "--outdir", scratch, source, **variables)
        [made] = Path(scratch).iterdir()
        made = made.replace(folder / made.name)
    size = made.stat().st_size
    print(f"{size / 1e6:5.1f} MB  {made}", flush=True)
    if size > MOST_BYTES:
        sys.exit(f"{made} is over {MOST_BYTES / 1e6:g} MB.")
    return made


def audit(wheel: Path, platform: str) -> None:
    found = json.loads(run("auditwheel", "show", "--json", wheel))["overall_tag"]
    if found != platform:
        sys.exit(f"{wheel}: auditwheel would tag it {found}.")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    made = [archive := build(Path(__file__).parent, "sdist", folder)]
    # From the archive, which shows that it is whole.
    for platform in (*PLATFORMS, PURE):
        made.append(build(archive, "wheel", folder, ANYNOISE_PLATFORM=platform))
        if platform.startswith("manylinux") and sys.platform == "linux":
            audit(made[-1], platform)
    run("twine", "check", "--strict", *made)


if __name__ == "__main__":
    main(Path(*sys.argv[1:2] or ["dist"]))
