"""Pictures and plots that can sit inside a page."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from anynoise.inspection.wording import number

PLOT_WIDTH, PLOT_HEIGHT = 560, 140
_MOST_POINTS = 560


@dataclass(frozen=True)
class Stretch:
    """Before and after, under one mapping from values to grey levels."""

    name: str
    legend: str
    before: str
    after: str


def views(before: np.ndarray, after: np.ndarray, sigma: float, photograph: bool) -> list[Stretch]:
    """The first is shown at the start. Pictures are (samples, Y, X); `sigma` is their dark parts' noise."""
    if photograph:
        return [Stretch("As stored", "", _embedded(before / 255), _embedded(after / 255))]
    known = after[np.isfinite(after)]
    ground, top = np.percentile(known, [1, 99.9]) if known.size else (0, 1)
    # Room for the noise on either side, which would otherwise be clipped out of sight.
    sigma = sigma or (top - ground) / 100 or 1
    black, white = ground - 2 * sigma, max(top + 2 * sigma, ground + 8 * sigma)
    linear = [(picture - black) / (white - black) for picture in (before, after)]
    gain = (white - black) / (5 * sigma)
    stretched = [np.arcsinh(gain * picture) / np.arcsinh(gain) for picture in linear]
    legend = f"from {number(black)} to {number(white)}"
    found = [
        Stretch("Linear", f"linear {legend}", *map(_embedded, linear)),
        Stretch("Stretched", f"asinh stretch {legend}", *map(_embedded, stretched)),
    ]
    mostly_dark = known.size and np.median(known) < black + 0.2 * (white - black)
    return found[::-1] if mostly_dark else found


def removed(before: np.ndarray, after: np.ndarray) -> tuple[str, str]:
    """The difference about mid-grey, and the value that is white."""
    difference = np.nan_to_num(before - after)
    reach = np.percentile(np.abs(difference), 99.5) or np.abs(difference).max()
    return _embedded(0.5 + 0.5 * difference / (reach or 1), levels=32), number(reach)


def _embedded(picture: np.ndarray, levels: int = 256) -> str:
    """Lossless, since a lossy codec would itself remove noise."""
    steps = np.rint(np.nan_to_num(picture).clip(0, 1) * (levels - 1))
    pixels = np.moveaxis(np.rint(steps * 255 / (levels - 1)).astype(np.uint8), 0, 2)
    encoded = io.BytesIO()
    Image.fromarray(pixels if len(picture) == 3 else pixels[..., 0]).save(encoded, "WEBP", lossless=True)
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()


@dataclass(frozen=True)
class Plot:
    before: str
    after: str
    low: str
    high: str
    last: int


def plot(planes: dict[int, np.ndarray]) -> Plot | None:
    """Each plane's mean before and after, as the points of two SVG lines."""
    numbers = [plane for plane in sorted(planes) if np.isfinite(planes[plane]).all()]
    if len(numbers) < 2:
        return None
    table = np.array([[plane, *planes[plane][:2]] for plane in numbers])
    table = np.array([part.mean(0) for part in np.array_split(table, min(len(table), _MOST_POINTS))])
    low, high = table[:, 1:].min(), table[:, 1:].max()
    across = PLOT_WIDTH * table[:, 0] / max(planes)
    before, after = (
        " ".join(
            f"{x:.1f},{y:.1f}"
            for x, y in zip(across, PLOT_HEIGHT * (high - means) / (high - low or 1), strict=True)
        )
        for means in table[:, 1:].T
    )
    return Plot(before, after, f"{low:.6g}", f"{high:.6g}", max(planes))
