"""Windows of the user's images, each beside the same place in another frame, if there is one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from anynoise.engine.missing import fill
from anynoise.engine.tiling import Region
from anynoise.inspection.series import WINDOW, Series

MOST_IMAGES = 32
SMALLEST_SIDE = 48
_WINDOWS = 128

# From one channel: (frames, samples, Y, X) windows of one frame or two.
Material = list[np.ndarray]


def gather(images: Iterable[Sequence[Series]], count: int) -> list[Material]:
    """`count` images share a budget. A lone plane's other frame is the image before it, as in a burst."""
    materials: list[Material] = []
    bursts: dict[object, list[Material]] = defaultdict(list)
    for channels in images:
        most = max(1, _WINDOWS // count // len(channels))
        for channel in channels:
            if channel.length == 1:
                kind = channel.name, channel.shape, most
                bursts[kind].append([window[None] for window in channel.windows(most)])
            else:
                materials.append([_with_neighbour(channel, *place) for place in channel.places(most)])
    for burst in bursts.values():
        if len(burst) == 1:
            materials += burst
        else:
            others = [burst[1], *burst[:-1]]
            materials += [list(np.concatenate(pair, 1)) for pair in zip(burst, others, strict=True)]
    return [ready for material in materials if (ready := _ready(material))]


def _with_neighbour(channel: Series, plane: int, region: Region) -> np.ndarray:
    other = plane + 1 if plane + 1 < channel.length else plane - 1
    return np.stack([channel.read(number, region) for number in (plane, other)])


def _ready(windows: Material) -> Material:
    """Centred and scaled alike, so that float32 holds them, with missing pixels mirrored in."""
    windows = [w for w in windows if min(w.shape[2:]) >= SMALLEST_SIDE and np.isnan(w).any(0).mean() < 0.5]
    if not windows:
        return []
    centre = np.nanmedian([window[0] for window in windows])
    peak = max(np.nanmax(np.abs(window - centre)) for window in windows) or 1
    ready = []
    for window in windows:
        gaps = np.isnan(window.sum(0))
        frames = [fill(frame, gaps, WINDOW) if gaps.any() else frame for frame in window]
        ready.append((np.subtract(frames, centre) / peak * 1000).astype(np.float32))
    return ready
