import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import anynoise
from anynoise.engine import lanes, plane
from anynoise.engine.stages import KeepRegionalMeans
from anynoise.engine.tiling import all_of, tile_shape, widen
from anynoise.models import load_model
from anynoise.models.onnx_runner import OnnxModel


def for_lanes(shape, pixels):
    return lanes.tiles_for_lanes(all_of(shape), lambda each: tile_shape(shape, 104, 8, each), 104, pixels)


@pytest.mark.parametrize("shape", [(3000, 4000), (1500, 1500), (2048, 2048), (40, 90_000), (10_000, 10_000)])
def test_both_lanes_get_as_many_tiles_and_share_the_budget(shape):
    regions = for_lanes(shape, 4_000_000)
    assert regions
    assert len(regions) % 2 == 0
    windows = (widen(region, 104, shape) for region in regions)
    assert max((rows.stop - rows.start) * (cols.stop - cols.start) for rows, cols in windows) <= 2_000_000


def test_small_planes_and_small_budgets_keep_one_lane():
    assert for_lanes((1000, 1000), 4_000_000) == []
    assert for_lanes((3000, 4000), 1_000_000) == []


def test_two_tiles_run_at_once_and_give_the_same_picture(monkeypatch):
    info = load_model("fast").info
    smallest_lane = (8 * (info.halo + KeepRegionalMeans.reach)) ** 2
    memory = 2 * smallest_lane * (info.bytes_per_pixel + plane._STAGE_BYTES)
    image = np.random.default_rng(0).random((400, smallest_lane // 350), np.float32)
    expected = anynoise.denoise(image, model="fast", threads=1)
    both, real, given = threading.Barrier(2, timeout=60), OnnxModel.find_noise, []

    def find_noise(self, tiles, threads, *others, **named):
        given.append(threads)
        both.wait()
        return real(self, tiles, threads, *others, **named)

    monkeypatch.setattr(lanes, "_LEAST_PIXELS", 0)
    monkeypatch.setattr(OnnxModel, "find_noise", find_noise)
    assert_allclose(anynoise.denoise(image, model="fast", threads=2, memory=memory), expected, atol=1e-5)
    assert given == [1, 1]


def test_a_failure_is_raised_and_stops_the_rest():
    begun = []

    def work(number):
        begun.append(number)
        raise MemoryError

    with pytest.raises(MemoryError):
        list(lanes.in_lanes(work, range(100)))
    assert len(begun) <= 3
