"""Networks, test images and measurements, each made once and kept in a folder of runs."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from anynoise.analysis import psnr, ssim
from anynoise.atomic import writing
from anynoise.models import ModelInfo, load_model
from anynoise.models.loading import bundled_models, load_network
from anynoise.noise import add_noise
from anynoise.training.draws import Draws
from anynoise.training.export import export
from anynoise.training.loop import Status
from anynoise.training.pictures import Pictures, find_pairs, find_pictures
from anynoise.training.reading import read_pictures
from anynoise.training.running import fit
from anynoise.training.synthesis.filters import to_luma_chroma
from experiments.scales import NEVER_CUT, Scale, Variant

MEASUREMENTS_VERSION = 2
GREY_SETS = ("Set12", "BSD68")

# A variant to train, or the name of published or bundled weights.
Subject = Variant | str
Pair = tuple[np.ndarray, np.ndarray]


class NotRunError(Exception):
    """A network or a data set that a measurement needs is not there."""


@dataclass(frozen=True)
class Trial:
    """Test images: real pairs, or clean ones with seeded noise that is `saved` to 8 bits or not."""

    images: str
    noise: str | None = None
    level: float = 0
    saved: bool = False

    def __str__(self) -> str:
        return (
            f"{self.images} {self.noise} {self.level}{' saved' * self.saved}" if self.noise else self.images
        )


@dataclass
class Lab:
    scale: Scale
    runs: Path
    tests: Path
    data: Path | None = None
    pairs: Path | None = None
    device: str = "cpu"
    may_train: bool = True
    progress: Callable[[str, Status], None] = lambda name, status: None
    used: dict[str, ModelInfo] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._load_pictures = cache(Pictures)
        self._read_folder = cache(self._read_folder_once)

    def arguments(self) -> dict[str, Any]:
        """What another process needs to open the same lab."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "progress"}

    def find(self, *names: str) -> Path:
        """The first of some files or folders that lies in the test folder, or one folder down."""
        for name in names:
            for path in [self.tests / name, *sorted(self.tests.glob(f"*/{name}"))]:
                if path.exists():
                    return path
        raise NotRunError(f"{' or '.join(names)} is not in {self.tests}")

    def first_of(self, *names: str) -> str:
        """The paper's test set if it is there, or else its stand-in."""
        try:
            return self.find(*names).name
        except NotRunError:
            return names[-1]

    def model_file(self, subject: Subject) -> Path | str:
        if isinstance(subject, str):
            return subject if subject in bundled_models() else self.find(f"{subject}.safetensors")
        path = self.runs / self.scale.name / f"{subject.name}.safetensors"
        if not path.exists():
            self._train(subject, path)
        return path

    def _train(self, variant: Variant, path: Path) -> None:
        recipe = self.scale.recipe(variant)
        folder = self.pairs if recipe.data.noise == "pairs" else self.data
        if folder is None or not self.may_train:
            raise NotRunError(f"{variant.name} is not trained")
        checkpoint = path.with_suffix(".ckpt")
        network, history = fit(
            recipe,
            folder,
            checkpoint,
            resume=checkpoint.exists(),
            device=self.device,
            progress=lambda status: self.progress(variant.name, status),
            load_pictures=self._load_pictures,
        )
        export(network, recipe, history, path)
        checkpoint.unlink()

    def info(self, subject: Subject) -> ModelInfo:
        info = self.used[_name(subject)] = load_model(self.model_file(subject)).info
        return info

    def network(self, subject: Subject) -> nn.Module:
        self.info(subject)
        return load_network(self.model_file(subject)).requires_grad_(False).to(self.device)

    def measured(self, subject: Subject, what: str, measure: Callable[[nn.Module], Any]) -> Any:
        """What `measure` gives for a network, from an earlier run if the weights are the same."""
        header = {"format": MEASUREMENTS_VERSION, "digest": self.info(subject).digest}
        path = self.runs / self.scale.name / f"{_name(subject)}.json"
        kept = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        values = kept["values"] if header.items() <= kept.items() else {}
        if what not in values:
            values[what] = measure(self.network(subject))
            with writing(path, overwrite=True) as file:
                file.write(json.dumps(header | {"values": values}).encode())
        return values[what]

    def score(self, subject: Subject, trial: Trial) -> dict[str, float]:
        """Mean PSNR and SSIM of a network's output, and of its input."""

        def measure(network: nn.Module) -> dict[str, float]:
            outputs = [
                pair
                for noisy, clean in self.batches(trial)
                for pair in zip(images(network(noisy)), images(clean), strict=True)
            ]
            before = self._input_scores(trial)
            return mean_scores(outputs) | {f"input {metric}": value for metric, value in before.items()}

        return self.measured(subject, str(trial), measure)

    @cached_property
    def _input_scores(self) -> Callable[[Trial], dict[str, float]]:
        return cache(lambda trial: mean_scores(self.test_pairs(trial)))

    def test_pairs(self, trial: Trial) -> list[Pair]:
        if trial.noise is None:
            return [(both[..., :3], both[..., 3:]) for both in self._read_folder(self.find(trial.images))]
        rng = np.random.default_rng(0)
        return [
            (add_noise(clean, trial.noise, trial.level, seed=rng, saved=trial.saved), clean)
            for clean in self._read_folder(self.find(trial.images))
        ]

    def batches(self, trial: Trial) -> Iterator[tuple[Tensor, Tensor]]:
        """The trial's noisy and clean images on the device, those of one size together."""
        pairs = self.test_pairs(trial)
        budget = 2_000_000 if self.device == "cuda" else 20_000
        for shape in dict.fromkeys(clean.shape for _, clean in pairs):
            noisy, clean = zip(*(pair for pair in pairs if pair[1].shape == shape), strict=True)
            together = max(1, budget // (shape[0] * shape[1]))
            yield from zip(
                self.tensor(noisy).split(together), self.tensor(clean).split(together), strict=True
            )

    def tensor(self, pictures: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(pictures)).to(self.device).permute(0, 3, 1, 2).contiguous()

    def noisy_patches(self, sigma: float, side: int) -> tuple[Tensor, Tensor]:
        """Grey training patches with Gaussian noise, and without; the same patches at every level."""
        if self.data is None:
            raise NotRunError("this needs the training pictures")
        device = torch.device(self.device)
        draws = Draws([0], device)
        pictures = self._load_pictures(tuple(find_pictures(self.data)), device, (1,))
        clean = to_luma_chroma(pictures.patches(self.scale.patches, side, draws))[:, :1]
        return clean + sigma / 255 * draws.normal(*clean.shape), clean

    def _read_folder_once(self, folder: Path) -> list[np.ndarray]:
        scale = self.scale
        crop, most = (None, None) if folder.name == NEVER_CUT else (scale.crop, scale.most_images)
        paths = find_pairs(folder) if (folder / "noisy").is_dir() else find_pictures(folder)
        paths = paths[:: math.ceil(len(paths) / (most or len(paths)))]
        channels = 1 if folder.name in GREY_SETS else None
        return [middle(next(read_pictures(path))[..., :channels], crop) for path in paths]


def middle(picture: np.ndarray, side: int | None) -> np.ndarray:
    top, left = (max(0, (length - (side or length)) // 2) for length in picture.shape[:2])
    return np.ascontiguousarray(picture[top:, left:][:side, :side])


def images(batch: Tensor) -> np.ndarray:
    return batch.detach().permute(0, 2, 3, 1).cpu().numpy()


def mean_scores(pairs: Sequence[Pair]) -> dict[str, float]:
    return {metric.__name__: float(np.mean([metric(*pair) for pair in pairs])) for metric in (psnr, ssim)}


def _name(subject: Subject) -> str:
    return subject if isinstance(subject, str) else subject.name
