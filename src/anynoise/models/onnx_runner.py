"""Run a model file on ONNX Runtime, and hand its U-Net to the compiled layers if they know it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from anynoise.errors import ModelError
from anynoise.models.info import METADATA_KEY, ModelInfo
from anynoise.models.native import take_over

# It reads this once, as it is imported, and otherwise reports home.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

_PROVIDERS = ["CPUExecutionProvider"]


class OnnxModel:
    runs_side_by_side = True

    def __init__(self, path: Path) -> None:
        self._graph = path.read_bytes()
        self._idle: dict[int, list[onnxruntime.InferenceSession]] = {}
        self._lock = threading.Lock()
        # Only for the metadata: it is quick to make, and starts no threads on cores that may not be ours.
        options = _options(1)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            session = onnxruntime.InferenceSession(self._graph, options, _PROVIDERS)
        except Exception as error:  # Its errors share no base class.
            raise ModelError(f"{path}: not a whole ONNX model file.") from error
        self.info = ModelInfo.from_stored(session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path)
        self._graph, self.compiled = take_over(self._graph, self.info)

    def find_noise(self, tiles: np.ndarray, threads: int) -> np.ndarray:
        with self._session(threads) as session:
            outputs = session.run(None, {"image": tiles})
        return self.compiled.find_noise(*outputs, threads=threads) if self.compiled else outputs[0]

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


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # A pattern is planned for each tile shape, on top of what the arena already holds.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options
