"""Denoise a region of one grey or colour plane, tile by tile."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from anynoise.engine import blended
from anynoise.engine.colour import keep_grey_anywhere, weigh
from anynoise.engine.image import Plane, parts_of
from anynoise.engine.lanes import LANES, in_lanes, tiles_for_lanes
from anynoise.engine.missing import fill, find_missing
from anynoise.engine.network import Network
from anynoise.engine.plan import Plan
from anynoise.engine.tiling import Region, aligned, area, overlap, sides, tile_shape, tiles, widen, within
from anynoise.engine.values import Limits, is_constant, normalise, subtract, working_type
from anynoise.noise.filters import bands
from anynoise.rounding import round_up
from anynoise.settings import Settings

_STAGE_BYTES = 48  # for each pixel: four colour copies of a window


@dataclass(frozen=True)
class PlaneDenoiser:
    network: Network
    settings: Settings
    memory: int
    limits: Limits | None = None
    plan: Plan | None = None  # without one, the network is asked and no more

    @property
    def furthest(self) -> int:
        return self.network.halo + (self.plan.reach if self.plan else 0)

    def denoise(
        self,
        plane: Plane,
        region: Region,
        out: np.ndarray,
        advance: Callable[[int], None],
        watch: Callable[[Region, np.ndarray], None],
    ) -> None:
        """`watch` is shown the noise that is found in each tile."""
        for tile, noise in self.noise_by_tile(plane, region, advance):
            watch(tile, noise)
            for pick in parts_of(plane.dtype):
                self.remove(pick(noise), pick(plane.read(tile)), pick(out[:, *within(tile, region)]), plane)

    def remove(self, noise: np.ndarray, pixels: np.ndarray, out: np.ndarray, plane: Plane) -> None:
        """Write the pixels less as much of their noise as the settings ask for. `noise` is spent."""
        for rows in bands(pixels):
            weigh(noise[rows], *self.settings.strengths)
            subtract(noise[rows], pixels[rows], out[rows], plane.nodata, self.limits)

    def noise_by_tile(
        self, plane: Plane, region: Region, advance: Callable[[int], None]
    ) -> Iterator[tuple[Region, np.ndarray]]:
        """Tiles that cover the region, and the noise in each, in the plane's units."""
        network = self.network
        cells = aligned(region, network.alignment, plane.shape)
        window = widen(cells, self.furthest, plane.shape)
        if is_constant(plane.read(window), plane.nodata):
            # The empty parts of a sparse volume cost no more than a copy, and a bare network would move them.
            for tile in tiles(region, (1024, 1024)):
                yield tile, np.zeros((plane.shape[0], *sides(tile)), working_type(plane.dtype))
                advance(area(tile))
        elif network.model.info.tiling != "exact":
            share = area(region) / area(window)
            noise = self._noise_at_once(plane, window, lambda count: advance(round(share * count)))
            yield region, noise[:, *within(region, window)]
        else:
            for tile, noise in self._noise_in_tiles(plane, cells):
                kept = overlap(tile, region)
                yield kept, noise[:, *within(kept, tile)]
                advance(area(kept))

    def _noise_in_tiles(self, plane: Plane, region: Region) -> Iterator[tuple[Region, np.ndarray]]:
        network, halo = self.network, self.furthest
        may_share = network.threads % LANES == 0 and getattr(network.model, "runs_side_by_side", False)
        if (
            may_share
            and not self.settings.tile
            and (
                regions := tiles_for_lanes(
                    region, partial(self.tile_shape, region, plane), halo, self._pixels_at_once
                )
            )
        ):
            lane = replace(self, network=replace(network, threads=network.threads // LANES))
            return zip(regions, in_lanes(partial(lane._noise_in, plane), regions), strict=True)
        shape = self.tile_shape(region, plane)
        return ((tile, self._noise_in(plane, tile)) for tile in tiles(region, shape))

    @property
    def _pixels_at_once(self) -> int:
        return self.memory // (self.network.model.info.bytes_per_pixel + _STAGE_BYTES * bool(self.plan))

    def tile_shape(self, region: Region, plane: Plane, pixels: int | None = None) -> tuple[int, int]:
        if self.settings.tile:
            return (round_up(self.settings.tile, self.network.alignment),) * 2
        rims = np.subtract(sides(widen(region, self.furthest, plane.shape)), sides(region)).tolist()
        return tile_shape(
            sides(region), self.furthest, self.network.alignment, pixels or self._pixels_at_once, rims
        )

    def _noise_in(self, plane: Plane, tile: Region) -> np.ndarray:
        window = widen(tile, self.furthest, plane.shape)
        for_stages = widen(tile, self.furthest - self.network.halo, plane.shape)
        network = replace(self.network, wanted=within(for_stages, window))
        if plan := self.plan:
            network = network.scaled(1 / plan.scale.unit)
            noise, unit = plan.find_noise(self.filled(plane, window), network), plan.scale.unit
        else:
            pixels, factor = normalise(self.filled(plane, window), network.model.info.units)
            noise, unit = network.scaled(factor).find_noise(network.padded(pixels)), 1 / factor
        return _in_units(noise[:, *within(tile, window)], plane.dtype, unit)

    def _noise_at_once(self, plane: Plane, window: Region, advance: Callable[[int], None]) -> np.ndarray:
        """For a model that looks at all that it is given, and so needs a few copies of it in memory."""
        info = self.network.model.info
        missing = find_missing(plane.read(window), plane.nodata)
        pixels, factor = normalise(self.filled(plane, window), info.units)
        # A sample with no valid pixel is put back as it was, but must not spoil the others' statistics.
        valid = True if missing is None or missing.all((1, 2)).any() else ~missing
        tile = sides(window) if info.tiling == "own" else self.tile_shape(window, plane)
        network = self.network.scaled(factor)
        noise = blended.whole_plane_noise(
            pixels, valid, info, lambda by: network.scaled(by).ask, tile, advance
        )
        return _in_units(keep_grey_anywhere(pixels, noise), plane.dtype, 1 / factor)

    def filled(self, plane: Plane, window: Region) -> np.ndarray:
        pixels, radius = plane.read(window), self.network.fill_radius
        if find_missing(pixels, plane.nodata) is None:
            return pixels
        wider = widen(window, 2 * radius, plane.shape)
        pixels = plane.read(wider)
        missing = find_missing(pixels, plane.nodata)
        assert missing is not None
        return fill(pixels, missing, radius)[:, *within(window, wider)]


def _in_units(noise: np.ndarray, dtype: np.dtype, unit: float) -> np.ndarray:
    noise = noise.astype(working_type(dtype), copy=False)
    with np.errstate(over="ignore"):
        noise *= unit
    return noise
