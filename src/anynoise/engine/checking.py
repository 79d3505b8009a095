"""Look at what was removed. Noise has no regional mean, no lattice and no stars, and is everywhere."""

from collections.abc import Iterator

import numpy as np

from anynoise.engine import sample
from anynoise.engine.image import Plane
from anynoise.engine.missing import find_missing
from anynoise.engine.tiling import Region, overlap, sides, within
from anynoise.noise import filters
from anynoise.noise.features import CELL
from anynoise.noise.levels import Levels
from anynoise.noise.periodic import periodic_part
from anynoise.noise.profile import Profile
from anynoise.notes import note
from anynoise.settings import Settings

_MOST_WINDOWS = 4


class Check:
    """Keeps what is removed from a few windows of a region as its tiles pass, and then judges it."""

    def __init__(
        self, plane: Plane, region: Region, profile: Profile | None, settings: Settings, told: bool
    ) -> None:
        self._plane, self._profile, self._settings, self._told = plane, profile, settings, told
        height, width = sides(region)
        windows = [
            (_moved(rows, region[0].start), _moved(columns, region[1].start))
            for rows, columns in sample.regions(height, width)
        ]
        # A level that the user gave overrules the one that the check would judge by.
        judged = profile and profile.levels and settings.noise is None and plane.dtype.kind != "c"
        self._windows = (
            windows[:: -(-len(windows) // _MOST_WINDOWS) | 1]
            if judged and min(height, width) >= 2 * CELL
            else []
        )
        self._removed = [np.zeros((plane.shape[0], *sides(window)), np.float32) for window in self._windows]

    def add(self, tile: Region, noise: np.ndarray) -> None:
        for window, removed in zip(self._windows, self._removed, strict=True):
            if self._profile and min(sides(shared := overlap(tile, window))) > 0:
                removed[:, *within(shared, window)] = (
                    noise[:, *within(shared, tile)] / self._profile.scale.unit
                )

    def report(self) -> None:
        if not self._windows or not self._profile:
            return
        pixels, removed = (
            np.stack([self._plane.read(window) for window in self._windows]),
            np.stack(self._removed),
        )
        if (missing := find_missing(pixels, self._plane.nodata)) is not None:
            pixels, removed[missing] = np.where(missing, self._profile.scale.origin, pixels), 0
        for harm in harms(self._profile.scale(pixels), removed, self._profile, self._settings):
            fault, cure = _WORDS[harm]
            note(
                f"{fault} {cure if self._told else 'Try --model default, which is told the measured noise.'}"
            )


_LESS = 'To remove less, give --noise 0.5x (noise="0.5x").'
_WORDS = {
    "means": ("Signal was removed: the brightness of whole regions has changed.", _LESS),
    "lattice": ("Signal was removed: a periodic pattern was taken for noise.", _LESS),
    "points": (
        "Signal was removed: bright points, such as stars, lost much of their light.",
        'To keep them, give --outliers keep (outliers="keep").',
    ),
    "left": (
        "Noise was left, even where the image is flat.",
        'To remove more, give --noise 2x (noise="2x").',
    ),
}


def harms(pixels: np.ndarray, removed: np.ndarray, profile: Profile, settings: Settings) -> Iterator[str]:
    """For (windows, samples, Y, X) in the profile's units."""
    levels = profile.levels
    assert levels
    rows, columns = (side // CELL * CELL for side in pixels.shape[-2:])
    pixels, removed = pixels[..., :rows, :columns], removed[..., :rows, :columns]
    brightness = filters.cell_means(pixels, CELL).mean(1)
    sigmas = levels.at(brightness)
    at_most = sigmas * np.exp(2 * levels.doubt)
    spots = settings.outliers == "remove" or any(profile.spikes.stuck)
    if not spots and _moved_means(removed, brightness, profile, levels):
        yield "means"
    if profile.periodic > 0.5 * levels.sigma:
        waves = periodic_part(removed)
        if waves is not None and waves.std() > max(0.5 * levels.sigma, 0.25 * profile.periodic):
            yield "lattice"
    if not spots and not profile.values.counts and _lost_points(pixels.mean(1), removed.mean(1), at_most):
        yield "points"
    if profile.noisy == 1 and levels.doubt < 0.15 and _left_noise(pixels, removed, sigmas):
        yield "left"


def _moved_means(removed: np.ndarray, brightness: np.ndarray, profile: Profile, levels: Levels) -> bool:
    """Where an end is clipped, the truth lies beyond the mean, and a model rightly moves towards it."""
    if any(profile.values.clipping) and not profile.values.counts:
        return False
    means = filters.cell_means(removed, CELL).mean(1)
    shift, light = abs(means.mean()), brightness.mean() - profile.values.ends[0]
    return bool(shift > max(0.1 * light, 0.03 * levels.sigma, 6 * means.std() / means.size**0.5))


def _lost_points(pixels: np.ndarray, removed: np.ndarray, sigmas: np.ndarray) -> bool:
    """Peaks far over the noise that lost a quarter, and have wings as a hot pixel has not."""
    # The measurement reads low on blotchy noise.
    sigmas = np.maximum(sigmas, 1.25 * filters.cell_means(np.abs(removed), CELL))
    cells = filters.of_cells(np.maximum, removed, CELL)
    if np.count_nonzero(suspect := cells > 10 * sigmas) < 3:
        return False
    found = (removed == np.where(suspect, cells, np.inf).repeat(CELL, -1).repeat(CELL, -2)).nonzero()
    ground = filters.median_around(pixels, 3)[found]
    heights = pixels[found] - ground
    wings = np.mean([beside[found] for beside in filters.neighbours(pixels)], 0) - ground
    lost = (removed[found] > 0.25 * heights) & (
        heights > 10 * sigmas[found[0], found[1] // CELL, found[2] // CELL]
    )
    # Heavy-tailed noise has such peaks too, with neighbours that know nothing of them.
    return bool(np.count_nonzero(lost) >= 3 and np.mean(wings[lost] > 0.03 * heights[lost]) > 0.8)


def _left_noise(pixels: np.ndarray, removed: np.ndarray, sigmas: np.ndarray) -> bool:
    means = filters.cell_means(pixels, CELL)
    spread = (
        filters.cell_means(np.square(pixels - means.repeat(CELL, -1).repeat(CELL, -2)), CELL).mean(1) ** 0.5
    )
    flat = (spread > 0.7 * sigmas) & (spread < 1.2 * sigmas)
    shares = filters.cell_means(np.square(removed), CELL).mean(1)[flat] ** 0.5 / spread[flat]
    return len(shares) >= max(8, 0.1 * flat.size) and bool(filters.quantile(shares, 0.25) < 0.35)


def _moved(span: slice, start: int) -> slice:
    return slice(span.start + start, span.stop + start)
