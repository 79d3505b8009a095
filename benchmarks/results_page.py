"""The page of results and its figures, from what benchmarks/results.py measured."""

from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np
from jinja2 import StrictUndefined, Template
from matplotlib.figure import Figure

from experiments.report import panels, save_figure, show, table

OURS = ("default", "fast")
CROPS, SIDE = 8, 256
SLOW_CROPS, SLOW_SIDE = 3, 128

Pictures = dict[str, tuple[np.ndarray, float]]


@dataclass(frozen=True)
class Row:
    """Mean PSNR by denoiser. BM3D has its own, fewer crops, on which `default` is scored again."""

    scores: dict[str, float]
    beside_bm3d: dict[str, float]

    def lead_of(self, name: str) -> float:
        """dB above `default` on the same crops."""
        scores = self.scores if name in self.scores else self.beside_bm3d
        return scores[name] - scores["default"]


@dataclass(frozen=True)
class Measured:
    hardware: str
    digests: dict[str, str]
    rounds: int
    rows: dict[str, Row]
    seconds: dict[str, float]
    commands: dict[str, tuple[float, float]]
    pictures: dict[str, Pictures]

    def mean_lead(self, name: str) -> float:
        return mean(row.lead_of(name) for row in self.rows.values())


def write(measured: Measured, folder: Path) -> None:
    (folder / "results.md").write_text(_text(measured), "utf-8")
    save_figure(_quality_against_time(measured), folder / "results-plot.webp")
    save_figure(_side_by_side(measured), folder / "results-pictures.webp", quality=96)


def losses(rows: dict[str, Row], peers: list[str]) -> list[tuple[str, str, float]]:
    """Each row on which a peer beats `default`, the largest loss first."""
    leads = [(name, peer, row.lead_of(peer)) for name, row in rows.items() for peer in peers]
    return sorted((lead for lead in leads if lead[2] > 0), key=lambda lead: -lead[2])


def _text(measured: Measured) -> str:
    rows, seconds = measured.rows, measured.seconds
    summary = table(
        ["Denoiser", "Seconds for 12 megapixels", "Speed, against OIDN", "Mean dB, against `default`"],
        [
            [name, f"{time:.1f}", f"{seconds['OIDN'] / time:.3g}×", f"{measured.mean_lead(name):+.2f}"]
            for name, time in seconds.items()
        ],
    )
    by_noise = table(
        ["Pictures and noise", *next(iter(rows.values())).scores, "BM3D / default"],
        [
            [name, *row.scores.values(), "{BM3D:.2f} / {default:.2f}".format(**row.beside_bm3d)]
            for name, row in rows.items()
        ],
    )
    lost = losses(rows, [name for name in seconds if name not in OURS])
    commands = table(
        ["Model", "Seconds", "In the network", "The network's share"],
        [[name, whole, part, f"{part / whole:.0%}"] for name, (whole, part) in measured.commands.items()],
    )
    template = Template(Path(__file__).with_suffix(".jinja").read_text("utf-8"), undefined=StrictUndefined)
    return template.render(
        measured=measured,
        models=" and ".join(f"`{name}@{digest}`" for name, digest in measured.digests.items()),
        crops=CROPS,
        side=SIDE,
        slow_crops=SLOW_CROPS,
        slow_side=SLOW_SIDE,
        summary=summary,
        by_noise=by_noise,
        losses=table(["Pictures and noise", "To", "By, dB"], lost) if lost else "On no row above.\n",
        commands=commands,
    )


def _quality_against_time(measured: Measured) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, seconds in measured.seconds.items():
        place = seconds, measured.mean_lead(name)
        axes.plot(*place, "o", color="C0" if name in OURS else "grey")
        axes.annotate(name, place, xytext=(6, 4), textcoords="offset points")
    axes.set(xscale="log", xlabel="Seconds for 12 megapixels", ylabel="Mean PSNR against default, dB")
    axes.margins(0.12)
    axes.grid(alpha=0.25)
    return figure


def _side_by_side(measured: Measured) -> Figure:
    figure, grid = panels(len(measured.pictures), 1 + len(measured.seconds), size=2.3)
    for row, (noise, pictures) in zip(grid, measured.pictures.items(), strict=True):
        for axes, (name, (picture, score)) in zip(row, pictures.items(), strict=True):
            show(axes, picture, f"{name}: {score:.1f} dB")
        row[0].set_ylabel(noise)
    return figure
