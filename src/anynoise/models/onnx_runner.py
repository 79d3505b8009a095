"""Run a model file on the compiled layers if it lists operations for them, or else on ONNX Runtime."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from weakref import WeakSet

import numpy as np

from anynoise.errors import ModelError
from anynoise.models.info import METADATA_KEY, ModelInfo
from anynoise.models.native.choosing import choose_runner, trial
from anynoise.models.native.program import Program

# It reads this once, as it is imported, and otherwise reports home.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

_PROVIDERS = ["CPUExecutionProvider"]
_TIMED_SIDE = 256


class OnnxModel:
    runs_side_by_side = True
    takes_wanted = True

    def __init__(self, path: Path) -> None:
        self._graph = path.read_bytes()
        self._idle: dict[int, list[onnxruntime.InferenceSession]] = {}
        self._lock = threading.Lock()
        _MODELS.add(self)
        # For the metadata and one small tile: quick to make, and with no threads on others' cores.
        options = _options(1)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            session = onnxruntime.InferenceSession(self._graph, options, _PROVIDERS)
        except Exception as error:  # Its errors share no base class.
            raise ModelError(f"{path}: not a whole ONNX model file.") from error
        self.info = ModelInfo.from_stored(session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path)
        self.compiled, self.runner = choose_runner(
            self._graph, self.info, partial(_run, session), self._outruns
        )

    @property
    def takes_grey(self) -> bool:
        """Whether one channel may stand for equal ones."""
        return self.compiled is not None

    def find_noise(
        self,
        tiles: np.ndarray,
        threads: int,
        told: np.ndarray | None = None,
        wanted: tuple[slice, slice] | None = None,
    ) -> np.ndarray:
        if self.compiled:
            program = self.compiled.grey if tiles.shape[1] < self.info.channels else self.compiled
            return program.find_noise(tiles, threads, told, wanted)
        return self._by_graph(tiles, threads, told)

    def _by_graph(self, tiles: np.ndarray, threads: int, told: np.ndarray | None) -> np.ndarray:
        with self._session(threads) as session:
            return _run(session, tiles, told)

    def _outruns(self, program: Program) -> bool:
        from anynoise.models.native.racing import graph_is_faster

        tiles, told = trial(self.info, _TIMED_SIDE, _TIMED_SIDE)
        layers, graph = (partial(run, tiles, 1, told) for run in (program.find_noise, self._by_graph))
        return graph_is_faster(layers, graph, f"{self.info.digest} {onnxruntime.__version__}")

    @contextmanager
    def _session(self, threads: int) -> Iterator[onnxruntime.InferenceSession]:
        """Runs that overlap get a session each, since a session's threads serve all its runs."""
        with self._lock:
            idle = self._idle.setdefault(threads, [])
            if not idle:
                idle.append(onnxruntime.InferenceSession(self._graph, _options(threads), _PROVIDERS))
            session = idle.pop()
        try:
            yield session
        finally:
            with self._lock:
                idle.append(session)


_MODELS: WeakSet[OnnxModel] = WeakSet()


def _end_sessions() -> None:
    """A forked child has none of a session's threads, and would wait for them for ever as it exits."""
    for model in list(_MODELS):
        with model._lock:
            model._idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_sessions)


def run_graph(graph: bytes, tiles: np.ndarray, told: np.ndarray | None) -> np.ndarray:
    """Once, for a graph that is in no file yet."""
    return _run(onnxruntime.InferenceSession(graph, _options(1), _PROVIDERS), tiles, told)


def _run(session: onnxruntime.InferenceSession, tiles: np.ndarray, told: np.ndarray | None) -> np.ndarray:
    if told is None:
        return session.run(None, {"image": tiles})[0]
    # Some graphs take the level and the grain, but no trust.
    [declared] = session.get_overridable_initializers() or session.get_inputs()[1:]
    return session.run(None, {"image": tiles, "told": told[:, : declared.shape[1]]})[0]


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # A pattern is planned for each tile shape, on top of what the arena already holds.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options
