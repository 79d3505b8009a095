"""The noisy images that every method is given, with their references."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from anynoise.engine.tiling import evenly_spaced
from anynoise.noise import add_noise
from experiments.lab import middle

Images = list[np.ndarray]

# By folder. Segmentation is tried on the fluorescence ones.
FLUORESCENCE = {
    "confocal": "Confocal",
    "two-photon": "Two-photon",
    "widefield": "Widefield",
    "short-exposure": "Short exposures",
}
FIELDS = FLUORESCENCE | {"ct": "CT", "mri": "MRI", "oct": "OCT", "neutron": "Neutrons"}
CAMERAS = {"SIDD60": "Phones (SIDD)", "CC15": "Cameras (CC)", "PolyU50": "Camera JPEGs (PolyU)"}
SYNTHETIC = {
    "Grey, Gaussian 25": ("Set12", "gaussian", 25),
    "Gaussian 5": ("McMaster", "gaussian", 5),
    "Gaussian 25": ("McMaster", "gaussian", 25),
    "Gaussian 50": ("McMaster", "gaussian", 50),
    "Spatial 50": ("McMaster", "spatial", 50),
    "Poisson 2.5": ("McMaster", "poisson", 2.5),
    "Mixture 3": ("McMaster", "mixture", 3),
}
# BM3D takes over three minutes a megapixel in colour, and every method gets the same pixels.
SIDE, CAMERA_CROPS, SYNTHETIC_CROPS = 128, 8, 3


@dataclass(frozen=True)
class Trial:
    """Floats: planes, RGB pictures or movies. With `spots`, each method is to remove bright outliers."""

    name: str
    noisy: Images
    clean: Images
    spots: bool = False

    @property
    def pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(self.noisy, self.clean, strict=True)


def instruments(data: Path) -> Iterator[Trial]:
    for folder, name in FIELDS.items():
        noisy, clean = (
            [tifffile.imread(path).astype(np.float32) for path in sorted(part.iterdir())]
            for part in (data / "fields" / folder / "noisy", data / "fields" / folder / "clean")
        )
        yield Trial(name, noisy, clean, spots=folder == "neutron")


def cameras(data: Path) -> Iterator[Trial]:
    for folder, name in CAMERAS.items():
        yield Trial(name, *(_crops(data / "pairs" / folder / p, CAMERA_CROPS) for p in ("noisy", "clean")))


def synthetic(data: Path) -> Iterator[Trial]:
    for name, (folder, kind, level) in SYNTHETIC.items():
        clean, rng = _crops(data / "clean" / folder, SYNTHETIC_CROPS), np.random.default_rng(0)
        yield Trial(name, [add_noise(x, kind, level, seed=rng, saved=True) for x in clean], clean)


def with_noise_of_both_signs(name: str, counts: np.ndarray, rng: np.random.Generator) -> Trial:
    """Photon noise, once added and once subtracted: their mean shows a method's bias, and not its luck."""
    noise = rng.normal(0, np.sqrt(counts))
    return Trial(name, [np.float32(counts + noise), np.float32(counts - noise)], [np.float32(counts)] * 2)


def _crops(folder: Path, count: int) -> Images:
    paths = sorted(folder.iterdir())
    chosen = (Image.open(paths[place]) for place in evenly_spaced(len(paths), count))
    return [middle(np.asarray(picture, np.float32) / 255, SIDE) for picture in chosen]
