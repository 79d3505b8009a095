"""What a wheel holds and how it is tagged, with a compiler that works, fails or is not to be had."""

import subprocess
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


@pytest.fixture
def builder(tmp_path, monkeypatch):
    """For the project's own settings and hook, with next to no source."""
    for name in ("pyproject.toml", "hatch_build.py", ".gitignore", "README.md", "LICENSE"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    (native := tmp_path / "src/anynoise/models/native").mkdir(parents=True)
    (native / "kernels-generic.so").write_text("from an editable install")
    (tmp_path / "src/anynoise/_version.py").write_text('__version__ = "1"')
    monkeypatch.delenv("ANYNOISE_PLATFORM", raising=False)
    monkeypatch.setattr(subprocess, "run", lambda words, cwd, check: (cwd / words[-1]).write_text(str(words)))
    return WheelBuilder(str(tmp_path))


def built(builder):
    """Its tag, and each library's command."""
    [path] = builder.build(versions=["standard"])
    with zipfile.ZipFile(path) as wheel:
        names = [name for name in wheel.namelist() if name.startswith("anynoise/models/native/kernels-")]
        return Path(path).stem.removeprefix("anynoise-1-"), {
            Path(n).name: wheel.read(n).decode() for n in names
        }


def test_a_wheel_for_another_platform_holds_only_its_own_layers(builder, monkeypatch):
    monkeypatch.setenv("ANYNOISE_PLATFORM", "win_amd64")
    tag, libraries = built(builder)
    assert tag == "py3-none-win_amd64"
    assert sorted(libraries) == ["kernels-avx2.dll", "kernels-avx512.dll", "kernels-generic.dll"]
    assert all("x86_64-windows" in command for command in libraries.values())


def test_by_default_it_is_for_this_machine(builder, monkeypatch):
    monkeypatch.setattr("packaging.tags.platform_tags", lambda: ["macosx_14_0_arm64", "macosx_13_0_arm64"])
    tag, libraries = built(builder)
    assert (tag, list(libraries)) == ("py3-none-macosx_13_0_arm64", ["kernels-generic.dylib"])
    assert "ziglang" in builder.config.dependencies[0]


def test_a_platform_without_zig_gets_the_pure_wheel(builder, monkeypatch):
    monkeypatch.setattr("packaging.tags.platform_tags", lambda: ["freebsd_14_1_release_amd64"])
    assert built(builder) == ("py3-none-any", {})
    assert builder.config.dependencies == []


def test_a_compiler_that_fails_gives_the_pure_wheel_unless_a_platform_was_named(builder, monkeypatch, capsys):
    def fail(words, **_):
        raise subprocess.CalledProcessError(1, words)

    monkeypatch.setattr(subprocess, "run", fail)
    assert built(builder) == ("py3-none-any", {})
    assert "did not compile" in capsys.readouterr().err
    monkeypatch.setenv("ANYNOISE_PLATFORM", "win_arm64")
    with pytest.raises(subprocess.CalledProcessError):
        built(builder)


def test_an_unknown_platform_is_refused(builder, monkeypatch):
    monkeypatch.setenv("ANYNOISE_PLATFORM", "windows")
    with pytest.raises(SystemExit, match=r"one of .*win_amd64.*not 'windows'"):
        built(builder)
