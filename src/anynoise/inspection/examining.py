"""What `anynoise inspect` finds in one image, for a program and for a person."""

from dataclasses import asdict, dataclass
from typing import Any

from anynoise.formats import Stack
from anynoise.inspection import wording
from anynoise.inspection.estimating import estimate_channels
from anynoise.inspection.series import series_in_file
from anynoise.settings import Settings


@dataclass(frozen=True)
class Findings:
    facts: dict[str, Any]  # as JSON takes them
    layout: str
    channels: list[tuple[str, dict[str, str]]]  # each one's name, and its noise in words, by label
    advice: list[str]


def examine(stack: Stack, settings: Settings) -> Findings:
    channels = series_in_file(stack, settings.nodata)
    noises = estimate_channels(channels, settings)
    tips, records = wording.advice(stack, noises), []
    for channel, noise in zip(channels, noises, strict=True):
        kinds = {"correlated": noise.correlated, "signal_dependent": noise.signal_dependent}
        records.append({"channel": channel.name} | asdict(noise) | kinds)
        del records[-1]["channels"]
    facts = {"shape": stack.shape, "axes": stack.axes, "dtype": stack.dtype.name}
    return Findings(
        facts | {"noise": records, "advice": tips},
        wording.layout(stack),
        [(channel.name, wording.findings(noise)) for channel, noise in zip(channels, noises, strict=True)],
        tips,
    )
