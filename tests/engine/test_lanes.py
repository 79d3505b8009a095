import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import anynoise
from anynoise.engine import lanes
from anynoise.engine.tiling import widen
from anynoise.models import load_model
from anynoise.models.onnx_runner import OnnxModel


@pytest.mark.parametrize("shape", [(3000, 4000), (1500, 1500), (2048, 2048), (40, 90_000), (10_000, 10_000)])
def test_both_lanes_get_as_many_tiles_and_share_the_budget(shape):
    regions = lanes.tiles_for_lanes(shape, 104, 8, 4_000_000)
    assert regions
    assert len(regions) % 2 == 0
    windows = (widen(region, 104, shape) for region in regions)
    assert max((rows.stop - rows.start) * (cols.stop - cols.start) for rows, cols in windows) <= 2_000_000


def test_small_planes_and_small_budgets_keep_one_lane():
    assert lanes.tiles_for_lanes((1000, 1000), 104, 8, 4_000_000) == []
    assert lanes.tiles_for_lanes((3000, 4000), 104, 8, 1_000_000) == []


def test_two_tiles_run_at_once_and_give_the_same_picture(monkeypatch):
    info = load_model("fast").info
    smallest_lane = (8 * info.halo) ** 2
    memory = 2 * smallest_lane * info.bytes_per_pixel
    image = np.random.default_rng(0).random((400, smallest_lane // 350), np.float32)
    expected = anynoise.denoise(image, model="fast", threads=1)
    both, real, given = threading.Barrier(2, timeout=60), OnnxModel.find_noise, []

    def find_noise(self, tiles, threads, told=None):
        given.append(threads)
        both.wait()
        return real(self, tiles, threads, told)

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
