"""What an experiment hands back: Markdown tables and a figure."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from experiments.lab import NotRunError

NOT_RUN = "not run"
SAMPLE_CREDIT = (
    "The pictures are scikit-image's `camera` (Lav Varshney) and `coffee` (Rachel Michetti), both CC0."
)


@dataclass(frozen=True)
class Report:
    text: str
    figure: Figure | None = None


def unless_missing(measure: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return measure(*arguments)
    except NotRunError:
        return None


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Floats get two decimals. None, and the rest of a short row, say that they were not run."""
    lines = [header, ["---"] * len(header), *([*row, *[None] * (len(header) - len(row))] for row in rows)]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines) + "\n"


def both_scores(scores: dict[str, float], of: str = "") -> str:
    return f"{scores[of + 'psnr']:.2f} / {scores[of + 'ssim']:.3f}"


def _cell(value: object) -> str:
    return NOT_RUN if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def panels(rows: int, columns: int, size: float = 3.2, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(size * 1.1 * columns, size * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def finish(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.grid(alpha=0.25)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=7)
    else:
        axes.text(0.5, 0.5, NOT_RUN, ha="center", transform=axes.transAxes)


def show(axes: Axes, picture: np.ndarray, title: str = "", **style: Any) -> None:
    if not style:
        picture, style = picture.clip(0, 1), {"cmap": "gray", "vmin": 0, "vmax": 1}
    axes.imshow(picture.squeeze(), interpolation="nearest", **style)
    axes.set_title(title, fontsize=8)
    axes.set(xticks=[], yticks=[])


def sample(colour: bool, side: int) -> np.ndarray:
    """A free picture for the figures, since the test sets may not be redistributed."""
    from skimage import data

    pixels = data.coffee()[:, 100:500] if colour else data.camera()[40:424, 80:464]
    return np.atleast_3d(
        np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BOX), "f") / 255
    )


def save_figure(figure: Figure, path: Path, quality: int = 80) -> None:
    """As WebP, which keeps all the figures together under a megabyte."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=85)
    Image.open(drawn).convert("RGB").save(path, quality=quality, method=6)
