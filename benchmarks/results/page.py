"""The page of results and the README's section on them, from what was measured."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks.results import noise2void, stars, transients, trials
from benchmarks.results.scoring import DEFAULT, FAST, Row
from benchmarks.results.speed import Speed
from experiments.report import table

HEADLINE = re.compile(r"^## Quality and speed\n.*?(?=^## )", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Scores:
    models: list[str]
    instruments: list[Row]
    cameras: list[Row]
    synthetic: list[Row]
    spots_kept: Row
    specialist: Row
    segmentation: list[Row]
    flux: dict[str, list[float]]
    completeness: dict[str, list[float]]
    transients: dict[str, list[float]]
    noise2void_seconds: list[float]
    bm3d_seconds: float

    @property
    def groups(self) -> dict[str, list[Row]]:
        return {
            "Real captures from microscopes and scanners": self.instruments,
            "Real photographs": self.cameras,
            "Synthetic noise": self.synthetic,
        }

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.groups.values() for row in rows]

    @property
    def lost(self) -> list[Row]:
        return [row for row in self.rows if row.leads.mean() < 0]


def write(scores: Scores, speed: Speed, root: Path) -> None:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.globals |= {"scores": scores, "speed": speed, "DEFAULT": DEFAULT}
    templates.globals |= {"n2v": noise2void, "stars": stars, "transients": transients, "trials": trials}
    templates.globals |= {make.__name__: make for make in (gains, overlaps, percentages, times, summary)}
    readme = (root / "README.md").read_text("utf-8")
    before, after = HEADLINE.split(readme)
    (root / "README.md").write_text(
        before + templates.get_template("headline.jinja").render() + after, "utf-8"
    )
    (root / "docs" / "results.md").write_text(templates.get_template("page.jinja").render(), "utf-8")


def _means(row: Row, digits: int) -> list[str]:
    """The best is bold."""
    figures = [f"{row.mean(method):.{digits}f}" for method in row.scores]
    return [f"**{figure}**" if figure == max(figures, key=float) else figure for figure in figures]


def _lead(row: Row) -> str:
    leads = row.leads
    return f"{leads.mean():+.2f}" + (f" ({leads.min():+.1f} to {leads.max():+.1f})" if len(leads) > 1 else "")


def gains(rows: Sequence[Row]) -> str:
    return table(
        ["Gain in dB", "Images", *rows[0].scores, "Lead"],
        [[row.name, len(row.leads), *_means(row, 2), _lead(row)] for row in rows],
    )


def overlaps(rows: Sequence[Row]) -> str:
    return table(["Overlap, %", *rows[0].scores], [[row.name, *_means(row, 1)] for row in rows])


def percentages(header: Sequence[object], rows: Mapping[str, Sequence[float]]) -> str:
    return table(list(map(str, header)), [[name, *map(round, figures)] for name, figures in rows.items()])


def times(speed: Speed) -> str:
    rows = []
    for name, (seconds, processor) in speed.arrays.items():
        whole, network = speed.files.get(name, (None, None))
        in_files = [f"{whole:.1f}", f"{network / whole:.0%}"] if whole else ["", ""]
        ratio = speed.arrays["OIDN"][0] / seconds
        rows.append(
            [f"`{name}`" if whole else name, f"{seconds:.1f}", f"{ratio:.1f}×", f"{processor:.1f}", *in_files]
        )
    header = [
        "Seconds",
        "Array to array",
        "Speed against OIDN",
        "Processor time",
        "File to file",
        "In the network",
    ]
    return table(header, rows)


def summary(scores: Scores) -> str:
    methods = ["Tuned blur", "Noise2Void", "BM3D", FAST, DEFAULT]
    return table(
        ["Mean gain in dB", *methods],
        [
            [
                name,
                *(f"{mean(row.mean(m) for row in rows):.1f}" if m in rows[0].scores else "" for m in methods),
            ]
            for name, rows in scores.groups.items()
        ],
    )
