import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Workers share the cores, and PyTorch's threads spin while they wait for one.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Hypothesis also draws constants from the modules that are loaded, so a failure prints how to repeat it.
settings.register_profile(
    "seeded",
    derandomize=True,
    print_blob=True,
    max_examples=25,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def untimed_layers(monkeypatch):
    """So that tests run the compiled layers on any processor, and store no timing for the user."""
    monkeypatch.setattr("anynoise.models.native.choosing.KNOWN_FASTER", ("avx512", "avx2", "generic"))


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets that may not be redistributed, kept beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small stack is cut along all its axes: into 48 planes, and 96 pixels."""
    monkeypatch.setattr("anynoise.engine.stacks.layout._LONGEST", 48)
    monkeypatch.setattr("anynoise.engine.stacks.layout._SIDES", (96,))
