"""The one measurement of an image's noise. Denoising, `inspect` and the report all read it."""

from dataclasses import dataclass, field, replace

import numpy as np

from anynoise.noise import outliers, periodic
from anynoise.noise.features import CELL, Cells, describe
from anynoise.noise.filters import cell_means, in_whole_cells, ramp
from anynoise.noise.levels import Levels, find_levels
from anynoise.noise.outliers import Spikes, measure_spikes
from anynoise.noise.phase import smooth_phase
from anynoise.noise.streaks import Streaks, measure_streaks
from anynoise.noise.values import Values, measure_values

DIRECTIONS = ("rows", "columns")
# In units, so that no square overflows. What lies beyond is left as it is.
_FURTHEST = 1e9


@dataclass(frozen=True)
class Scale:
    """From an image's own values to float32 in which gain and offset no longer show."""

    origin: complex | float
    unit: float

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype.kind == "c":
            real, imaginary = (
                replace(self, origin=pick(self.origin))(pick(pixels)) for pick in (np.real, np.imag)
            )
            return real + 1j * imaginary
        with np.errstate(over="ignore"):
            work = np.subtract(
                pixels, self.origin, dtype=np.promote_types(pixels.dtype, np.float32), order="C"
            )
            work /= self.unit
        if pixels.dtype.kind == "f" or pixels.dtype.itemsize > 2:
            np.clip(work, -_FURTHEST, _FURTHEST, out=work)
        return work.astype(np.float32, copy=False)

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Scale | None":
        """From valid pixels; None if they are all alike."""
        if not pixels.size or (pixels == pixels.flat[0]).all():
            return None
        parts = (pixels.real, pixels.imag) if pixels.dtype.kind == "c" else (pixels,)
        stride = (pixels.size // 4099) | 1
        middles = [_lower_median(part.ravel()[::stride]) for part in parts]
        for step in (stride, 1):
            halves = np.concatenate(
                [
                    part.ravel()[::step].astype(float) / 2 - m / 2
                    for part, m in zip(parts, middles, strict=True)
                ]
            )
            if halves.any():
                break
        unit = _lower_median(np.abs(halves[halves != 0]))
        least = float(np.finfo(np.promote_types(parts[0].dtype, np.float32)).tiny)
        return cls(complex(*middles) if len(parts) == 2 else middles[0], max(unit, least))


def _lower_median(values: np.ndarray) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


@dataclass(frozen=True)
class Profile:
    """Every figure is in the units of `scale`."""

    scale: Scale
    values: Values = field(default_factory=Values)
    spikes: Spikes = field(default_factory=Spikes)
    streaks: dict[str, Streaks] = field(
        default_factory=dict
    )  # by direction: those that stand out, or were named
    periodic: float = 0.0  # the deviation of a lattice
    levels: Levels | None = None  # without the lattice, streaks and outliers; None if the image is too small
    detail: float = 0.0  # the size of the finest detail, noise included

    @property
    def noisy(self) -> float:
        """From 0, for labels and clean pictures, to 1."""
        if self.levels is None:
            return 1 - self.values.labels
        size, doubt = self.levels.sigma / self.detail, self.levels.doubt
        # Fainter noise counts too where it is plain to see, as between bright stars.
        plain = ramp(size, 0.03, 0.05) * ramp(doubt, 0.15, 0.08)
        return (1 - self.values.labels) * max(ramp(size * np.exp(doubt), 0.08, 0.15), plain)


def measure(
    windows: np.ndarray, valid: np.ndarray, stripes: str = "auto", spots: bool = False
) -> Profile | None:
    """From finite (windows, samples, Y, X), and the (windows, Y, X) pixels that were not filled in.

    With `spots`, all outliers will be removed. None if there is nothing to measure.
    """
    if (scale := Scale.of(windows if valid.all() else windows.swapaxes(0, 1)[:, valid])) is None:
        return None
    windows = scale(windows)
    if windows.dtype.kind == "c":
        windows *= smooth_phase(windows).conj()
        # The real part has had a say in the phase, and so has less of its noise left.
        windows = np.ascontiguousarray(windows.real)
    values = measure_values(windows, valid)
    spikes = (
        Spikes() if values.counts or values.labels == 1 else measure_spikes(windows, values.ends, values.step)
    )
    if spots:
        height, width = windows.shape[-2:]
        windows -= outliers.any_outliers(in_whole_cells(windows), values.step)[..., :height, :width]
    elif any(spikes.stuck):
        windows -= outliers.stuck_pixels(windows, values.ends, spikes.stuck)
    waves = periodic.periodic_part(windows)
    rest = windows if waves is None else windows - waves
    streaks = _without_streaks(rest, valid, stripes)
    samples = (
        [_cells(rest, valid, 0)]
        if waves is None
        else [_cells(rest, valid, periodic.RIM), _cells(rest + waves, valid, 0)]
    )
    lattice = (
        0.0
        if waves is None
        else float(waves[..., periodic.RIM : -periodic.RIM, periodic.RIM : -periodic.RIM].std())
    )
    if not (readings := [(find_levels(cells), cells.unit) for cells in samples if cells]):
        return Profile(scale, values, spikes, streaks, lattice, None, _roughly(rest))
    # Taking out what is only nearly periodic, such as lines of text, leaves something that looks like noise.
    levels = min((one for one, _ in readings), key=lambda one: one.sigma * np.exp(one.doubt))
    # Noise under a lattice counts even if it is far fainter.
    detail = max(min(unit for _, unit in readings), 0.25 * readings[-1][1])
    # Lines of print run through a whole page too, but leave far more detail than noise behind.
    sure = (1 - values.labels) * ramp(levels.sigma / detail, 0.1, 0.2) * ramp(levels.doubt, 0.28, 0.14)
    weighed = {
        way: found if way == stripes else replace(found, evidence=sure * found.evidence)
        for way, found in streaks.items()
    }
    streaks = {way: found for way, found in weighed.items() if found.evidence}
    return Profile(scale, values, spikes, streaks, lattice, levels, detail)


def _cells(windows: np.ndarray, valid: np.ndarray, rim: int) -> Cells | None:
    rows, columns = (slice(rim, rim + (side - 2 * rim) // CELL * CELL) for side in windows.shape[-2:])
    inner = windows[..., rows, columns]
    return describe(inner, cell_means(1.0 * valid[:, rows, columns], CELL) > 0.75) if inner.size else None


def _roughly(windows: np.ndarray) -> float:
    """The deviation of white noise, from the steps between neighbours."""
    steps = np.concatenate([np.diff(windows, axis=axis).ravel() for axis in (-2, -1)])
    return float(np.median(np.abs(steps)) / 0.954) if steps.size else 0.0


def _without_streaks(windows: np.ndarray, valid: np.ndarray, stripes: str) -> dict[str, Streaks]:
    """Measure them, and take them out of the windows."""
    found = {}
    for direction in DIRECTIONS:
        turned, counted = (a if direction == "rows" else a.swapaxes(-2, -1) for a in (windows, valid))
        if streaks := measure_streaks(turned, counted, stripes == direction):
            found[direction] = streaks
            turned -= streaks.evidence * streaks.found_in(turned)
    return found
