"""From a plane's profile and the settings to the stages that it needs."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from anynoise.engine import stages
from anynoise.engine.network import Network
from anynoise.engine.stages import Find, Stage
from anynoise.engine.telling import Telling
from anynoise.models import ModelInfo
from anynoise.noise.filters import bands, ramp
from anynoise.noise.grain import pooled_share
from anynoise.noise.levels import Levels
from anynoise.noise.profile import Profile, Scale
from anynoise.settings import Settings

_WHITE = pooled_share(0)
# In deviations of the noise.
_SPIKE = 4.5
_MOST = 1e12  # for a level that the user gives, so that nothing overflows


@dataclass(frozen=True)
class Plan:
    scale: Scale
    stages: tuple[Stage, ...] = ()  # the outermost first
    telling: Telling | None = None
    share: float = 1.0  # of what the network finds that is removed

    @property
    def does_nothing(self) -> bool:
        return not self.share and not self.stages

    @property
    def reach(self) -> int:
        return sum(stage.reach for stage in self.stages)

    def find_noise(self, pixels: np.ndarray, network: Network) -> np.ndarray:
        """In the units of `scale`."""
        find: Find = partial(self._ask, network)
        for stage in reversed(self.stages):
            find = partial(stage, inner=find)
        scaled = np.empty(pixels.shape, np.complex64 if pixels.dtype.kind == "c" else np.float32)
        for rows in bands(pixels):
            scaled[rows] = self.scale(pixels[rows])
        return find(network.padded(scaled))

    def _ask(self, network: Network, pixels: np.ndarray) -> np.ndarray:
        if not self.share:
            return np.zeros_like(pixels)
        noise = network.find_noise(pixels, self.telling.figures(pixels) if self.telling else None)
        return noise if self.share == 1 else self.share * noise


def takes_stages(model: ModelInfo) -> bool:
    return (model.units, model.tiling) == ("any", "exact")


def make_plan(
    profile: Profile | None,
    settings: Settings,
    model: ModelInfo,
    scale: float = 1.0,
    complex_values: bool = False,
) -> Plan | None:
    """`scale` is that of the stored values, since `settings.noise` is in physical units."""
    if profile is None:
        # The sample was blank, which the rest of a large plane need not be.
        if settings.sigma is None and settings.outliers != "remove":
            return None
        profile = Profile(Scale(0.0, (settings.sigma or scale) / scale))
    values, levels = profile.values, profile.levels
    chosen: list[Stage] = [stages.TurnPhaseBack()] * complex_values
    if settings.outliers == "remove":
        chosen.append(stages.RemoveOutliers(values.step))
    elif model.told and settings.outliers == "auto" and any(profile.spikes.stuck):
        chosen.append(stages.RemoveStuckPixels(values.ends, profile.spikes.stuck))
    if not model.told:
        # A model of the user's own gets only what the user asked for.
        named = {way: found for way, found in profile.streaks.items() if way == settings.stripes}
        return Plan(profile.scale, (*chosen, *[stages.RemoveStreaks(named, False)] * bool(named)))

    share = profile.noisy if settings.noise is None else 1.0
    if not share and not chosen[complex_values:] and settings.stripes not in profile.streaks:
        return Plan(profile.scale, share=0.0)
    chosen.append(stages.StayAboveDarkest())
    if profile.streaks:
        chosen.append(stages.RemoveStreaks(profile.streaks, settings.stripes == "keep"))
    given = None if settings.sigma is None else min(float(settings.sigma) / scale / profile.scale.unit, _MOST)
    pooled = levels.pooled if levels else _WHITE
    if levels and given is not None:
        # Where far more was measured than is given, the grain that was measured is a texture's.
        pooled = _WHITE + (pooled - _WHITE) * ramp(given / levels.sigma, 0.55, 0.85)
    pooled = pooled if settings.grain is None else pooled_share(settings.grain)
    if levels is None:
        telling = None if given is None else Telling(np.zeros(1), np.array([given]), pooled)
        return Plan(profile.scale, tuple(chosen), telling, share)

    if weight := _means_weight(profile, levels):
        chosen.append(stages.KeepRegionalMeans(weight))
    factor = min(settings.noise_factor, _MOST)
    sigmas = factor * levels.sigmas if given is None else np.full(len(levels.sigmas), given)
    if settings.outliers == "keep" and values.counts < 1:
        chosen.append(stages.KeepSpikes(levels.signals, _SPIKE * sigmas / (1 - values.counts)))
    chosen.append(highlights := _highlights(profile, levels, sigmas))
    signals = np.union1d(levels.signals, highlights.knee + highlights.width * (2.0 ** np.arange(24) - 1))
    compressed, slopes = highlights.curve(signals)
    trust = 1.0 if settings.tells_noise else _trust(levels)
    telling = Telling(compressed, np.interp(signals, levels.signals, sigmas) * slopes, pooled, trust)
    blind = not settings.tells_noise and "adapted" in model.recipe
    return Plan(profile.scale, tuple(chosen), None if blind else telling, share)


def _highlights(profile: Profile, levels: Levels, sigmas: np.ndarray) -> stages.CompressHighlights:
    """Hard compression costs a little in bright structures, so it is for images with far brighter ones."""
    # The noise where most of the image is at its brightest. A few cells on a lamp's edge must not decide it.
    usual = float(np.interp(0.9, np.cumsum(levels.shares), np.maximum.accumulate(sigmas)))
    usual, bright = max(usual * np.exp(3 * levels.doubt), 0.02 * profile.detail), profile.values.bright
    hard = ramp((profile.values.ends[1] - bright) / usual, 60, 200)
    knee, width = (usual * 20 * (least / 20) ** hard for least in (9, 2))
    return stages.CompressHighlights(bright + knee, width, 20 * usual)


def _trust(levels: Levels) -> float:
    """Falls with the level's likely error, and with how much it differs between places."""
    return ramp(np.hypot(levels.doubt, levels.unevenness / 2), 0.42, 0.05)


def _means_weight(profile: Profile, levels: Levels) -> float:
    """Not where coarse noise has regional means of its own, nor where the network undoes clipping's bias."""
    white = ramp(levels.pooled, 0.31, 0.28) * ramp(levels.doubt, 0.35, 0.2)
    unclipped = ramp(sum(profile.values.clipping), 0.03, 0.01)
    return max(profile.values.counts, white * unclipped)
