"""One real napari window for all these tests. On Linux without a screen: xvfb-run -a pytest tests/napari"""

import os
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from anynoise.models.onnx_runner import OnnxModel


@pytest.fixture(scope="session")
def window(tmp_path_factory):
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("needs a display: xvfb-run -a pytest tests/napari")
    os.environ["NAPARI_CONFIG"] = str(tmp_path_factory.mktemp("napari") / "settings.yaml")
    # Without napari, the bare name would be this folder.
    module = pytest.importorskip("napari.viewer", reason='needs napari: pip install -e ".[napari]"')
    viewer = module.Viewer()
    # napari frees a layer's shaders in whichever OpenGL context is current, which crashes Mesa 22's
    # software renderer at the next draw, with or without our widget.
    canvas = viewer.window._qt_viewer.canvas.native
    viewer.layers.events.removing.connect(lambda: canvas.makeCurrent())
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window, monkeypatch):
    from qtpy.QtCore import QThreadPool

    # Qt prints an exception in a callback, and carries on.
    faults = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: faults.append(error))
    yield window
    window.window.remove_dock_widget("all")
    QThreadPool.globalInstance().waitForDone()
    window.dims.ndisplay = 2
    window.layers.clear()
    if faults:
        raise faults[0]


@pytest.fixture
def widget(viewer):
    return viewer.window.add_plugin_dock_widget("anynoise", "Denoise")[1]


@pytest.fixture
def until(widget):
    """Let the window work until a condition holds."""
    from qtpy.QtWidgets import QApplication

    def until(condition):
        deadline = time.monotonic() + 120
        while QApplication.processEvents() or not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return until


@pytest.fixture
def notices(viewer):
    """The notifications shown, as 'severity: message'."""
    from napari.utils.notifications import notification_manager

    notification_manager.records.clear()
    return lambda: [f"{notice.severity}: {notice.message}" for notice in notification_manager.records]


@pytest.fixture
def network(viewer, monkeypatch):
    """Records the thread of each call to a network, and holds the calls after the first `free`."""
    spy = SimpleNamespace(threads=[], free=float("inf"), released=threading.Event())
    find_noise = OnnxModel.find_noise

    def watched(model, tiles, *more, **named):
        spy.threads.append(threading.current_thread())
        if len(spy.threads) > spy.free:
            spy.released.wait()
        return find_noise(model, tiles, *more, **named)

    monkeypatch.setattr(OnnxModel, "find_noise", watched)
    yield spy
    spy.released.set()
