"""Compile the U-Net's layers as a wheel is built. Zig brings a C compiler for every platform in one package.

A wheel is for this machine, and is pure if it is none of PLATFORMS or if the compiler fails.
With ANYNOISE_PLATFORM set to one of them, or to "any" for a pure wheel, the build gives that or fails.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

NATIVE = Path("src/anynoise/models/native")
PURE = "any"
# Each wheel's tag; Zig's target, which ends in the oldest glibc or macOS; and a library's suffix.
# musl is left out because ONNX Runtime and imagecodecs have no wheels for it.
PLATFORMS = {
    "manylinux_2_17_x86_64": ("x86_64-linux-gnu.2.17", ".so"),
    "manylinux_2_17_aarch64": ("aarch64-linux-gnu.2.17", ".so"),
    "macosx_13_0_x86_64": ("x86_64-macos.13.0", ".dylib"),
    "macosx_13_0_arm64": ("aarch64-macos.13.0", ".dylib"),
    "win_amd64": ("x86_64-windows-gnu", ".dll"),
    "win_arm64": ("aarch64-windows-gnu", ".dll"),
}
# Each build's name in libraries.py, and the processor that it is for.
BUILDS = {
    "x86_64": {"generic": "baseline", "avx2": "baseline+avx2+fma", "avx512": "baseline+avx512f+fma"},
    "aarch64": {"generic": "baseline"},
}


def compile_layers(platform: str, folder: Path) -> list[Path]:
    (target, suffix), native, libraries = PLATFORMS[platform], Path(__file__).parent / NATIVE, []
    # The layers need no C runtime, and Zig would take minutes to build one for Windows.
    runtime = ["-nostdlib", "-rtlib=compiler-rt", native / "windows.c"] if "windows" in target else []

    def zig(processor: str, *words: str | Path) -> None:
        flags = ["-O3", "-s", "-ffp-contract=fast", "-target", target, f"-mcpu={processor}"]
        subprocess.run([sys.executable, "-m", "ziglang", "cc", *flags, *words], cwd=folder, check=True)

    for name, processor in BUILDS[target.partition("-")[0]].items():
        libraries.append(folder / f"kernels-{name}{suffix}")
        zig(processor, "-c", native / "kernels.c", "-o", f"{name}.o")
        # Linked apart, or Zig would build its own libraries again for each processor.
        zig("baseline", "-shared", f"{name}.o", *runtime, "-o", libraries[-1].name)
    return libraries


def chosen_platform() -> str:
    own = next((tag for tag in platform_tags() if tag in PLATFORMS), PURE)
    platform = os.environ.get("ANYNOISE_PLATFORM") or own
    if platform not in (*PLATFORMS, PURE):
        raise SystemExit(f"ANYNOISE_PLATFORM is one of {', '.join(PLATFORMS)} and {PURE}, not {platform!r}.")
    return platform


class CompileLayers(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [] if chosen_platform() == PURE else ["ziglang~=0.17.1"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder, platform = tempfile.TemporaryDirectory(), chosen_platform()
        try:
            libraries = [] if platform == PURE else compile_layers(platform, Path(self._folder.name))
        except subprocess.CalledProcessError:
            if os.environ.get("ANYNOISE_PLATFORM"):
                raise
            self.app.display_warning("The layers did not compile, so anynoise will run on ONNX Runtime.")
            libraries = []
        if version == "editable":
            for stale in Path(self.root, NATIVE).glob("kernels-*"):
                stale.unlink()
            for library in libraries:
                shutil.copy(library, Path(self.root, NATIVE))
        elif libraries:
            place = NATIVE.relative_to("src")
            build_data["force_include"] |= {str(one): (place / one.name).as_posix() for one in libraries}
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
