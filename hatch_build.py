"""Compile the U-Net's layers as the package is built. Zig brings a C compiler in a wheel, on every system."""

import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = Path("src/anynoise/models/native")
# Each build's name in libraries.py, and the processor that it is for.
BUILDS = {"generic": "baseline"}
if platform.machine().lower() in ("x86_64", "amd64"):
    BUILDS |= {"avx2": "baseline+avx2+fma", "avx512": "baseline+avx512f+fma"}


class CompileLayers(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        suffix = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
        for name, processor in BUILDS.items():
            library = NATIVE / f"kernels-{name}{suffix}"
            flags = ["-O3", "-s", "-shared", "-ffp-contract=fast", f"-mcpu={processor}"]
            command = [sys.executable, "-m", "ziglang", "cc", *flags, NATIVE / "kernels.c", "-o", library]
            subprocess.run(command, cwd=self.root, check=True)
            build_data["artifacts"].append(library.as_posix())
        build_data.update(pure_python=False, infer_tag=True)
