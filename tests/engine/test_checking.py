"""The check of what was removed: it speaks when a model does harm, by every route, and otherwise not."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import scenes
from pictures import colour_photo, grey_photo, with_noise
from stored import RELEASED_FAST

import anynoise
from anynoise.cli import main
from anynoise.engine.network import Network
from anynoise.errors import AnynoiseWarning

SHARED = Path(__file__).parents[3] / "shared" / "data"


def sharp_stars():
    stars, _ = scenes.star_grid(1)
    return 100 * stars + scenes.white(stars.shape)


@pytest.mark.parametrize(
    "image, words",
    [
        (scenes.photons(0.03)[0], "brightness of whole regions"),
        (scenes.lattice(3, 8, 10)[0], "periodic pattern"),
        (sharp_stars(), "bright points"),
    ],
    ids=["photons", "lattice", "stars"],
)
def test_the_harm_that_the_released_model_does_is_named(image, words):
    with pytest.warns(AnynoiseWarning, match=f"Signal was removed.*{words}.*--model default"):
        anynoise.denoise(image, model=RELEASED_FAST)


def test_noise_that_was_left_is_named(monkeypatch):
    real = Network.find_noise
    monkeypatch.setattr(Network, "find_noise", lambda *arguments: 0.1 * real(*arguments))
    with pytest.warns(AnynoiseWarning, match="Noise was left.*--noise 2x"):
        anynoise.denoise(with_noise(grey_photo(), 0.1), model="fast")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"strength": 0.1}, {"colour_only": True}, {"noise": "0.2x"}])
def test_a_healthy_run_says_nothing(settings):
    anynoise.denoise(with_noise(colour_photo(), 0.1), model="fast", **settings)


def test_the_command_its_json_line_and_its_report_say_it(tmp_path, capfd):
    np.save(path := tmp_path / "a.npy", scenes.photons(0.03)[0])
    flags = ["denoise", str(path), "--model", str(RELEASED_FAST), "--overwrite"]
    assert main([*flags, "--report", str(tmp_path / "report.html")]) == 0
    assert capfd.readouterr().err.count("Signal was removed") == 1
    assert "Signal was removed" in (tmp_path / "report.html").read_text("utf-8")
    assert main([*flags, "--json"]) == 0
    assert any("Signal was removed" in note for note in json.loads(capfd.readouterr().out)["notes"])


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real captures are not part of the project")
def test_no_false_alarm_on_real_captures(tmp_path):
    firsts = [min(folder.iterdir()) for folder in SHARED.glob("*/*/noisy")]
    assert firsts
    with warnings.catch_warnings(record=True, action="always") as notes:
        for number, path in enumerate([*firsts, *SHARED.glob("look/*")]):
            anynoise.denoise_file(path, tmp_path / f"{number}{path.suffix}", model="fast")
    said = [str(note.message) for note in notes]
    # `fast` does take much of the light of some gamma-ray spots, so that alarm is a true one.
    said = [text for text in said if not ("neutron" in text and "bright points" in text)]
    assert not [text for text in said if "was removed" in text or "Noise was left" in text]
    # Some of the images for looking at, such as a very crowded star field, have no noise to find.
    assert not [text for text in said if "was left" in text and not text.startswith(str(SHARED / "look"))]
