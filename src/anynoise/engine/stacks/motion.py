"""Line neighbours up with a plane, to fractions of a pixel: Lucas and Kanade's flow, from coarse to fine.

It is weighed against the measured noise, so a scene that is still or empty is not moved to fit its noise.
"""

import numpy as np

from anynoise.engine.stacks.measuring import TINY, Noise
from anynoise.engine.stacks.resampling import binned, blurred, enlarged

_STEP = 4  # between the places where the flow is found, in pixels of each level
_SMALLEST = 12


def lined_up(planes: np.ndarray, variance: float, noise: Noise, whole_pixels: bool = False) -> np.ndarray:
    """The planes as the first one sees them. `variance` is that of their noise, which whole pixels keep."""
    return moved_by(flow_in(planes, variance, noise), planes, whole_pixels)


def flow_in(planes: np.ndarray, variance: float, noise: Noise) -> np.ndarray:
    """(2, planes - 1, rows, columns): from the first plane to each of the others."""
    levels = [blurred(planes[:, 0], 1.0, 2)]
    while min(levels[-1].shape[1:]) >= 2 * _SMALLEST:
        levels.append(blurred(levels[-1], 0.9, 2))
    flow = None
    for depth, level in reversed(list(enumerate(levels))):
        # What counts is the noise's power in the waves that this level holds.
        power = variance * float(noise.gain(2.0**depth)[0, 0, 0]) / 4 ** (depth + 1)
        cells = tuple(-(-side // _STEP) for side in level.shape[1:])
        flow = (
            np.zeros((2, len(planes) - 1, *cells), np.float32)
            if flow is None
            else 2 * enlarged(flow, 2, cells)
        )
        # A change of brightness is no motion.
        level = level - blurred(level, 4)
        for _ in range(2 if depth == 0 else 3):
            flow = _refined(level, flow, power)
    assert flow is not None
    return _where_it_helps(level, flow, power)


def moved_by(flow: np.ndarray, planes: np.ndarray, whole_pixels: bool = False) -> np.ndarray:
    lined = planes.copy()
    for number in np.flatnonzero(np.abs(flow).max((0, 2, 3)) > 0.01):
        dense = 2 * enlarged(flow[:, number], 2 * _STEP, planes.shape)
        lined[number + 1] = _cubic(planes[number + 1], np.rint(dense) if whole_pixels else dense)
    return lined


def _refined(level: np.ndarray, flow: np.ndarray, power: float) -> np.ndarray:
    dense = enlarged(flow, _STEP, level.shape)
    moved, inside = _linear(level[1:], dense)
    down, along = np.gradient((moved + level[0]) / 2, axis=(1, 2)) * inside
    target = down * dense[0] + along * dense[1] - (moved - level[0])
    sums = binned(np.array([down * down, down * along, along * along, down * target, along * target]), _STEP)
    # Where a small window holds too little, a wide one decides; and where that does, nothing changes.
    for sigma, doubt in ((2.5, 0.02), (0.7, 0.15)):
        yy, yx, xx, y, x = blurred(sums, sigma)
        damping = doubt * power + 0.01 * (yy + xx) + TINY
        yy, xx, y, x = yy + damping, xx + damping, y + damping * flow[0], x + damping * flow[1]
        total = yy + xx
        yy, yx, xx, y, x = yy / total, yx / total, xx / total, y / total, x / total
        step = np.array([xx * y - yx * x, yy * x - yx * y]) / (yy * xx - yx**2) - flow
        flow = flow + step.clip(-1.5, 1.5)
    return flow


def _where_it_helps(level: np.ndarray, flow: np.ndarray, power: float) -> np.ndarray:
    """Elsewhere the flow has only followed the noise."""
    dense = enlarged(flow, _STEP, level.shape)
    moved, inside = _linear(level[1:], dense)
    fractions = dense - np.floor(dense)
    # Interpolating averages some of the noise away, which is no gain.
    averaged = 0.3 * (1 - (1 - 1.3 * fractions * (1 - fractions)).prod(0))
    gain = (np.square(level[1:] - level[0]) - np.square(moved - level[0])) / (power + TINY) - averaged
    return flow * (30 * (blurred(gain * inside, 2 * _STEP, _STEP) - 0.1)).clip(0, 1)


def _places(flow: np.ndarray, rim: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Flat indices into planes with a `rim`, the fractions beyond them, and which lie inside."""
    height, width = flow.shape[-2:]
    rows, columns = (
        flow[0] + np.arange(height, dtype=np.float32)[:, None],
        flow[1] + np.arange(width, dtype=np.float32),
    )
    places = np.array([rows.clip(0, height - 1), columns.clip(0, width - 1)])
    whole = np.floor(places)
    inside = (places[0] == rows) & (places[1] == columns)
    return (whole[0] * (width + 2 * rim) + whole[1]).astype(np.intp), places - whole, inside


def _linear(planes: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    indices, (down, along), inside = _places(flow, 1)
    padded = np.pad(planes, [(0, 0), (0, 2), (0, 2)])
    indices += np.arange(len(planes))[:, None, None] * padded[0].size
    flat, width = padded.ravel(), padded.shape[2]
    a, b, c, d = (flat[offset:].take(indices) for offset in (0, 1, width, width + 1))
    a += along * (b - a)
    c += along * (d - c)
    return a + down * (c - a), inside


def _cubic(plane: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Catmull and Rom's."""
    indices, t, _ = _places(flow, 2)
    u = 1 - t
    both = -0.5 * t * u
    taps = [both * u, u - both * (2 - 3 * t), t - both * (2 - 3 * u), both * t]
    padded = np.pad(plane, [(0, 0), (1, 3), (1, 3)], "edge")
    moved, width = np.zeros_like(plane), padded.shape[2]
    for flat, out in zip(padded.reshape(len(plane), -1), moved, strict=True):
        for row, down in enumerate(taps):
            out += down[0] * sum(
                along[1] * flat[row * width + column :].take(indices) for column, along in enumerate(taps)
            )
    return moved
