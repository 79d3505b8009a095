"""Keep each method's results outside the project, so that a run resumes and repeats only what changed."""

import hashlib
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anynoise.atomic import writing
from benchmarks.results.methods import Method
from benchmarks.results.trials import Images, Trial


@dataclass(frozen=True)
class Outcome:
    images: Images
    cpu_seconds: float


@dataclass(frozen=True)
class Cache:
    folder: Path

    def run(self, method: Method, trial: Trial) -> Outcome:
        key = hashlib.sha256(f"{method.version} {trial.spots}".encode())
        for image in (*trial.noisy, *trial.clean):
            key.update(image.tobytes())
        path = self.folder / f"{key.hexdigest()[:24]}.npz"
        if not path.exists():
            start = time.process_time()
            images = [np.float32(image) for image in method.denoise(trial)]
            seconds = time.process_time() - start
            with writing(path, overwrite=True) as file:
                np.savez(file, seconds, *images)
            print(f"{trial.name}, {method.name}: {seconds:.0f} s of CPU", file=sys.stderr)
        with np.load(path) as stored:
            seconds, *images = stored.values()
        return Outcome(images, float(seconds))
