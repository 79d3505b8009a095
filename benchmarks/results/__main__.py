"""Write docs/results.md, the README's headline figures, and the pictures of both and of the fields' guides.

    python -m benchmarks.results DATA

The page says what DATA holds. Needs the `benchmarks` extra. Whatever has been measured is kept in --cache,
so a run resumes, and after a change of weights only anynoise's own rows and the timings are measured again.
"""

import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from cyclopts import App

import anynoise
from benchmarks.results import methods, page, pictures, speed, trials
from benchmarks.results.cache import Cache
from benchmarks.results.methods import BLUR, BM3D, MEAN_OF_3, MODELS, N2V, NLM, NOISY, OIDN
from benchmarks.results.scoring import overlap, score
from benchmarks.results.stars import StarField
from benchmarks.results.transients import Flashes

app = App(help=__doc__)
ROOT = Path(__file__).parents[2]
CACHE = Path.home() / ".cache" / "anynoise-results"


def scores(data: Path, cache: Cache) -> page.Scores:
    ours = [methods.ours(model) for model in MODELS]
    on_instruments, on_photographs = [BLUR, N2V, BM3D, *ours], [BLUR, NLM, OIDN, BM3D, *ours]
    captures, cameras = list(trials.instruments(data)), list(trials.cameras(data))
    synthetic = list(trials.synthetic(data))
    [spotted] = (trial for trial in captures if trial.spots)
    specialist = methods.published(data / "published" / "dncnn_25.safetensors")

    field, flashes = StarField(), Flashes()
    stars = {method.name: cache.run(method, field.trial).images for method in (NOISY, *ours)}
    in_time = [
        methods.ours("default", "`default`, frame by frame", axes="TYX"),
        methods.ours("default", "`default`, `--across T`", axes="TYX", across="T"),
    ]
    movies = {method.name: cache.run(method, flashes.trial).images for method in (NOISY, MEAN_OF_3, *in_time)}

    return page.Scores(
        models=[methods.digest(model) for model in MODELS],
        instruments=[score(trial, on_instruments, cache) for trial in captures],
        cameras=[score(trial, on_photographs, cache) for trial in cameras],
        synthetic=[score(trial, on_photographs, cache) for trial in synthetic],
        spots_kept=score(trials.Trial(spotted.name, spotted.noisy, spotted.clean), ours, cache),
        specialist=score(synthetic[0], [specialist, *ours], cache),
        segmentation=[
            score(trial, [NOISY, *on_instruments], cache, overlap)
            for trial in captures
            if trial.name in trials.FLUORESCENCE.values()
        ],
        flux={name: field.flux(images) for name, images in stars.items()},
        completeness={name: field.completeness(images) for name, images in stars.items()},
        transients={name: [*flashes.kept(both), flashes.trace_error(both)] for name, both in movies.items()},
        noise2void_seconds=[cache.run(N2V, trial).cpu_seconds for trial in captures],
        bm3d_seconds=1e6 * cache.run(BM3D, cameras[0]).cpu_seconds / (trials.CAMERA_CROPS * trials.SIDE**2),
    )


def timings(folder: Path, megapixels: float, rounds: int, again: bool) -> speed.Speed:
    path = folder / f"speed-{'-'.join(map(methods.digest, MODELS))}-{megapixels:g}.json"
    if again or not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(speed.measure(megapixels, rounds))), "utf-8")
    return speed.Speed(**json.loads(path.read_text("utf-8")))


@app.default
def main(
    data: Path,
    *,
    only: Literal["scores", "speed"] | None = None,
    cache: Path = CACHE,
    megapixels: float = 12,
    rounds: int = 3,
) -> None:
    """
    Parameters
    ----------
    only
        Measure one part into the cache, and write nothing. `speed` is timed afresh, and needs idle cores.
    """
    warnings.simplefilter("ignore", anynoise.AnynoiseWarning)
    if only == "speed":
        print(timings(cache, megapixels, rounds, again=True))
        return
    measured = scores(data, Cache(cache))
    if only == "scores":
        return
    page.write(measured, timings(cache, megapixels, rounds, again=False), ROOT)
    pictures.before_and_after(ROOT / "docs")
    pictures.guides(ROOT / "docs")
    pictures.side_by_side(
        [BLUR, BM3D, methods.ours("fast"), methods.ours("default")], Cache(cache), ROOT / "docs"
    )


if __name__ == "__main__":
    app()
