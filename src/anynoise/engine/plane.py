"""Denoise one grey or colour plane, tile by tile."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from anynoise.engine import blended
from anynoise.engine.colour import GREY_CELL, keep_grey, spare_luma
from anynoise.engine.lanes import LANES, in_lanes, tiles_for_lanes
from anynoise.engine.missing import fill, find_missing
from anynoise.engine.settings import Settings
from anynoise.engine.telling import told
from anynoise.engine.tiling import Region, tile_shape, tiles, widen, within
from anynoise.engine.values import Limits, avoid, normalise, store, working_type
from anynoise.errors import InputError
from anynoise.models import Model
from anynoise.rounding import round_up


@dataclass(frozen=True)
class PlaneDenoiser:
    """Planes are (samples, Y, X), with one sample or three."""

    model: Model
    settings: Settings
    threads: int
    limits: Limits | None

    @property
    def alignment(self) -> int:
        return math.lcm(self.model.info.alignment, GREY_CELL)

    @property
    def halo(self) -> int:
        info = self.model.info
        return round_up(info.halo, self.alignment) if info.tiling == "exact" else blended.margin(info)

    @property
    def fill_radius(self) -> int:
        return self.halo + 2 * self.alignment

    def denoise(self, plane: np.ndarray, out: np.ndarray, advance: Callable[[int], None]) -> None:
        for tile, noise in self.corrections(plane, advance):
            self.subtract(noise, plane[:, *tile], out[:, *tile])

    def corrections(
        self, plane: np.ndarray, advance: Callable[[int], None]
    ) -> Iterator[tuple[Region, np.ndarray]]:
        """Regions that cover the plane, and what to subtract from each."""
        info, whole = self.model.info, np.s_[0 : plane.shape[1], 0 : plane.shape[2]]
        if info.units != "any" and (plane.min((1, 2)) == plane.max((1, 2))).all():
            # A bare network would move a constant.
            yield whole, np.zeros(plane.shape, working_type(plane.dtype))
            advance(plane[0].size)
        elif info.tiling != "exact":
            yield whole, self._noise_in_whole(plane, advance)
        else:
            for tile, noise in self._noise_by_tile(plane):
                yield tile, noise
                advance(plane[0, *tile].size)

    def _noise_by_tile(self, plane: np.ndarray) -> Iterator[tuple[Region, np.ndarray]]:
        shape = plane.shape[1], plane.shape[2]
        may_share = self.threads % LANES == 0 and getattr(self.model, "runs_side_by_side", False)
        if (
            may_share
            and not self.settings.tile
            and (regions := tiles_for_lanes(shape, self.halo, self.alignment, self._pixels_at_once))
        ):
            lane = replace(self, threads=self.threads // LANES)
            return zip(regions, in_lanes(partial(lane.noise_in, plane), regions), strict=True)
        return ((tile, self.noise_in(plane, tile)) for tile in tiles(shape, self.tile_shape(shape)))

    @property
    def _pixels_at_once(self) -> int:
        return self.settings.memory_bytes // self.model.info.bytes_per_pixel

    def tile_shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        if self.settings.tile:
            return (round_up(self.settings.tile, self.alignment),) * 2
        return tile_shape(shape, self.halo, self.alignment, self._pixels_at_once)

    def noise_in(self, plane: np.ndarray, tile: Region) -> np.ndarray:
        """What the model would remove from the tile, in the plane's units."""
        window = widen(tile, self.halo, plane.shape)
        pixels, factor = normalise(self.filled(plane, window), self.model.info.units)
        padding = [(0, 0), *((0, -side % self.alignment) for side in pixels.shape[1:])]
        if any(after for _, after in padding):
            pixels = np.pad(pixels, padding, "reflect")
        level = self.settings.noise
        noise = self._ask_model(pixels, told(float(level) * factor, self.settings.grain) if level else None)
        if len(pixels) == 3:
            keep_grey(pixels, noise)
        return self._as_correction(noise[:, *within(tile, window)], plane.dtype, factor)

    def _noise_in_whole(self, plane: np.ndarray, advance: Callable[[int], None]) -> np.ndarray:
        """For a model that looks at the whole image, and so needs a few copies of it in memory."""
        info, (height, width) = self.model.info, plane.shape[1:]
        missing = find_missing(plane, self.settings.nodata)
        pixels, factor = normalise(self.filled(plane, np.s_[0:height, 0:width]), info.units)
        # A sample with no valid pixel is put back as it was, but must not spoil the others' statistics.
        valid = True if missing is None or missing.all((1, 2)).any() else ~missing
        tile = (height, width) if info.tiling == "own" else self.tile_shape((height, width))
        noise = blended.whole_plane_noise(pixels, valid, info, self._ask_model, tile, advance)
        if len(pixels) == 3:
            cells = [(0, 0), (0, -height % GREY_CELL), (0, -width % GREY_CELL)]
            noise = np.pad(noise, cells, "edge")
            keep_grey(np.pad(pixels, cells, "edge"), noise)
        return self._as_correction(noise[:, :height, :width], plane.dtype, factor)

    def _as_correction(self, noise: np.ndarray, dtype: np.dtype, factor: float) -> np.ndarray:
        if self.settings.colour_only:
            spare_luma(noise)
        noise = noise.astype(working_type(dtype), copy=False)
        noise *= self.settings.strength / factor
        return noise

    def subtract(self, noise: np.ndarray, pixels: np.ndarray, out: np.ndarray) -> None:
        """Write the pixels less their noise, and the missing ones as they were. `noise` is spent."""
        nodata = self.settings.nodata
        missing = find_missing(pixels, nodata)
        # Floats cannot hold every 64-bit integer, so those that do not move are copied.
        still = noise == 0 if pixels.dtype == out.dtype and pixels.dtype.name.endswith("int64") else None
        with np.errstate(over="ignore"):
            for sample, removed in zip(pixels, noise, strict=True):
                np.subtract(sample, removed, out=removed)
        if missing is not None:
            noise[missing] = 0
        store(noise, out, self.limits)
        if still is not None:
            out[still] = pixels[still]
        if nodata is not None and (collided := find_missing(out, nodata)) is not None:
            avoid(nodata, out, collided, pixels, self.limits)
        if missing is not None:
            kept = pixels[missing]
            with np.errstate(all="ignore"):
                out[missing] = kept
            if out.dtype.kind != "f" and not np.array_equal(out[missing], kept):
                raise InputError(
                    f"{out.dtype} cannot hold this image's NaN, Inf or nodata pixels; use float32."
                )

    def filled(self, plane: np.ndarray, window: Region) -> np.ndarray:
        if find_missing(plane[:, *window], self.settings.nodata) is None:
            return plane[:, *window]
        wider = widen(window, 2 * self.fill_radius, plane.shape)
        missing = find_missing(plane[:, *wider], self.settings.nodata)
        assert missing is not None
        return fill(plane[:, *wider], missing, self.fill_radius)[:, *within(window, wider)]

    def _ask_model(self, pixels: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        channels = self.model.info.channels
        if len(pixels) == channels:
            return self.model.find_noise(pixels[None], self.threads, noise)[0]
        if channels == 1:
            return np.concatenate([self._ask_model(sample[None], noise) for sample in pixels])
        return self._ask_model(pixels.repeat(channels, 0), noise).mean(0, keepdims=True)
