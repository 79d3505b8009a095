"""Run two tiles side by side, each on half the threads and half the memory.

Parts of a tile's work use one thread, and the other tile fills those gaps.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future

import numpy as np

from anynoise.engine.tiling import Region, area, tiles
from anynoise.threads import workers

LANES = 2
# Smaller tiles lose more to their halos than the lanes gain.
_LEAST_PIXELS = 1_500_000


def tiles_for_lanes(
    region: Region, tile_within: Callable[[int], tuple[int, int]], halo: int, pixels: int
) -> list[Region]:
    """Tiles that keep both lanes busy to the end, within `pixels` in all; none if lanes would not pay."""
    each = pixels // LANES
    if _LEAST_PIXELS <= each < area(region) and (8 * halo) ** 2 <= each:
        for tenths in (10, 9, 8, 7):
            regions = tiles(region, tile_within(each * tenths // 10))
            if len(regions) % LANES == 0:
                return regions
    return []


def in_lanes(work: Callable[[Region], np.ndarray], regions: Sequence[Region]) -> Iterator[np.ndarray]:
    """The results in order. Work runs only one tile ahead of the lanes, so that results cannot pile up."""
    pending: deque[Future[np.ndarray]] = deque()
    with workers(LANES) as pool:
        for region in regions:
            pending.append(pool.submit(work, region))
            if len(pending) > LANES:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
