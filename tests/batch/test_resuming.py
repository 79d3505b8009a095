"""A store's run that is interrupted, here or on a cluster."""

import os
import signal
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path
from unittest import mock

import dask.array
import distributed
import psutil
import pytest
import zarr
from batch.stores import files_of, read, volume, write_image
from formats import examples
from numpy.testing import assert_allclose, assert_array_equal

import anynoise
from anynoise.batch.stores import grid, scheduling, tasks
from anynoise.cli import main
from anynoise.errors import FormatError, InputError
from anynoise.formats.zarr import draft
from anynoise.formats.zarr.folder import Folder
from anynoise.models import loading
from anynoise.models.onnx_runner import OnnxModel

run = partial(examples.run, model="fast")
PIXELS = volume((12, 16, 24))


@pytest.fixture(autouse=True)
def a_store_of_twelve_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grid, "_PIXELS", 1)
    write_image("a.zarr", PIXELS, chunks=(1, 16, 24)).create_array("labels/cells", data=PIXELS > 600)


@pytest.fixture
def after(monkeypatch):
    """Arranges for something to happen once, as the next run finishes its nth task."""

    def arrange(nth, happen):
        left, real = iter(range(nth - 1, -1, -1)), draft.Draft.note_done

        def note_done(self, task):
            real(self, task)
            if not next(left, True):
                happen()

        monkeypatch.setattr(draft.Draft, "note_done", note_done)

    return arrange


def interrupt(after, nth, *places, **options):
    def stop():
        raise KeyboardInterrupt

    after(nth, stop)
    with pytest.raises(KeyboardInterrupt):
        run(*places, **options)


def assert_as_unbroken(output, **options):
    expected, _ = run("a.zarr", "unbroken.zarr", **options)
    folder = Folder(Path(output).absolute() if "://" not in str(output) else output)
    assert {key: folder.read(key) for key, _ in folder.files()} == files_of(expected)


def assert_unreadable(place):
    for path in ("", "0", "labels/cells"):
        with pytest.raises(FileNotFoundError):
            zarr.open(place, path=path, mode="r")


@pytest.mark.parametrize("nth", [6, 16], ids=["denoising", "pyramid"])
@pytest.mark.parametrize("remote", [False, True])
def test_a_run_resumes_and_until_then_nothing_opens_its_store(after, monkeypatch, nth, remote):
    output = f"memory://{uuid.uuid4()}.zarr" if remote else "b.zarr"
    interrupt(after, nth, "a.zarr", output)
    unfinished = output if remote else next(Path().glob(".anynoise-*"))
    assert not Path("b.zarr").exists()
    assert_unreadable(unfinished)
    with pytest.raises(FormatError, match="has not finished"):
        run(unfinished, "c.zarr")

    # The blocks stay those of the first run, whatever the memory now allows.
    monkeypatch.setattr(grid, "_PIXELS", 10**6)
    again, real = [], tasks.Denoise.__call__
    monkeypatch.setattr(tasks.Denoise, "__call__", lambda task, *a: again.append(task) or real(task, *a))
    assert main(["denoise", "a.zarr", "-o", output, "--model", "fast", "--skip-existing"]) == 0
    assert len(again) <= max(0, 12 - nth)
    assert_as_unbroken(output)
    assert not list(Path().glob(".*"))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes():
    script = """if True:
        import itertools, os, pathlib, anynoise
        from anynoise.batch.stores import grid
        from anynoise.formats.zarr import draft
        grid._PIXELS, draft._SECONDS_BETWEEN_SAVES, real = 1, -1, pathlib.Path.replace
        chunks = itertools.count()
        def replace(written, name):
            if name.name == "0" and next(chunks) == 8:
                os.kill(os.getpid(), 9)
            return real(written, name)
        pathlib.Path.replace = replace
        anynoise.denoise_file("a.zarr", "b.zarr", model="fast", overwrite=True)
    """
    zarr.create_array("b.zarr", data=PIXELS)
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert_array_equal(read("b.zarr", ""), PIXELS)
    assert list(Path().glob(".anynoise-*/0/c/*/0/*.partial"))
    assert "It resumed a run that was" in run("a.zarr", "b.zarr", overwrite=True)[1]
    assert_as_unbroken("b.zarr")


def test_a_later_releases_unfinished_store_is_left_alone(after):
    interrupt(after, 6, "a.zarr", "b.zarr")
    ledger = next(Path().glob(".anynoise-*/anynoise-unfinished.json"))
    ledger.write_text('{"format": 99, "something new": 1}')
    before = files_of(ledger.parent)
    with pytest.raises(FormatError, match="a newer anynoise"):
        run("a.zarr", "b.zarr")
    assert files_of(ledger.parent) == before
    run("a.zarr", "b.zarr", overwrite=True)
    assert_as_unbroken("b.zarr")


@pytest.mark.parametrize("change", ["strength", "model", "pixels", "input"])
def test_another_run_is_never_mixed_in(after, change):
    interrupt(after, 6, "a.zarr", "b.zarr")
    options = {"strength": {"strength": 0.9999999}, "model": {"model": "default"}}.get(change, {})
    source = Path("a.zarr")
    if change == "pixels":
        zarr.open_array("a.zarr/0")[0] = PIXELS[1]
    if change == "input":
        source = source.rename("moved.zarr")
    with pytest.raises(FormatError, match="other settings, or the input has changed"):
        run(source, "b.zarr", **options)
    assert "resumed" not in run(source, "b.zarr", overwrite=True, **options)[1]
    source.rename("a.zarr")
    assert_as_unbroken("b.zarr", **options)


def test_a_run_stops_when_another_takes_over(after):
    def take_over():
        assert main(["denoise", "a.zarr", "-o", "b.zarr", "--strength", "0", "--overwrite"]) == 0

    after(3, take_over)
    with pytest.raises(FormatError, match="another run has taken it over"):
        run("a.zarr", "b.zarr", overwrite=True)
    assert_as_unbroken("b.zarr", model="default", strength=0)


def test_a_full_disk_is_one_line(monkeypatch, capfd):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(zarr.Array, "__setitem__", fail)
    assert main(["denoise", "a.zarr", "--model", "fast"]) == 1
    assert capfd.readouterr().err == "error: a.denoised.zarr: cannot be written: No space left on device.\n"
    assert not Path("a.denoised.zarr").exists()


def test_the_graph_does_not_grow_with_the_store(monkeypatch):
    sizes, real = [], scheduling.dask.threaded.get
    monkeypatch.setattr(scheduling, "_GRAPH_TASKS", 5)
    monkeypatch.setattr(
        scheduling.dask.threaded, "get", lambda g, *a, **k: sizes.append(len(g)) or real(g, *a, **k)
    )
    assert_array_equal(read(run("a.zarr", strength=0)[0]), PIXELS)
    assert max(sizes) == 5


def test_a_scheduler_that_is_no_address():
    with pytest.raises(InputError, match="no Dask scheduler answers at nothing://"):
        run("a.zarr", scheduler="nothing://127.0.0.1:1")
    assert [path.name for path in Path().iterdir()] == ["a.zarr"]


@pytest.mark.parametrize("fault", [OSError("Stream is closed"), RuntimeError("the client is closed")])
def test_a_lost_scheduler_is_one_line(monkeypatch, capfd, fault):
    client = mock.MagicMock(status="closed")
    client.__enter__.return_value, client.scheduler_info.side_effect = client, fault
    monkeypatch.setattr(distributed, "Client", lambda *_, **__: client)
    assert main(["denoise", "a.zarr", "--model", "fast", "--scheduler", "nothing://mock"]) == 1
    assert capfd.readouterr().err.endswith("the scheduler was lost. Run the command again to resume.\n")


def test_a_cluster_gives_the_same_store_though_a_worker_is_killed(after):
    def watch_threads():
        real, OnnxModel.threads_given = OnnxModel.find_noise, set()

        def find_noise(model, tiles, threads, *others, **named):
            OnnxModel.threads_given.add(threads)
            return real(model, tiles, threads, *others, **named)

        OnnxModel.find_noise = find_noise

    def state():
        return loading._load_copy.cache_info().misses, list(OnnxModel.threads_given), "torch" in sys.modules

    shape = {"n_workers": 2, "threads_per_worker": 1}
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(**shape, **place) as cluster, cluster.get_client() as client:
        run_there = partial(run, scheduler=cluster.scheduler_address)
        (survivor, _), (_, doomed) = client.run(os.getpid).items()
        client.run(watch_threads, workers=[survivor])
        after(3, psutil.Process(doomed).kill)
        run_there("a.zarr", "b.zarr")
        assert_as_unbroken("b.zarr")
        assert "were clipped" in run_there("a.zarr", "c.zarr", dtype="uint8")[1]
        assert client.run(state, workers=[survivor]) == {survivor: (1, [1], False)}

        # Workers cannot see this process's memory, as they may not see a disk.
        write_image(unseen := f"memory://{uuid.uuid4()}.zarr", PIXELS)
        with pytest.raises(FormatError, match="cannot be read"):
            run_there(unseen, "d.zarr")
        with pytest.raises(FormatError, match="a worker cannot see that place"):
            run_there("a.zarr", unseen + ".zarr")

        lazy = anynoise.denoise(dask.array.from_array(PIXELS, 6), model="fast")
        assert_allclose(client.compute(lazy).result(), read("b.zarr"), atol=0.01)
