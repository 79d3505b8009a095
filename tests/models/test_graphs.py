"""The bundled graphs, as ONNX Runtime sees them."""

import onnx
import onnxruntime
import pytest

from anynoise.models.loading import find_model


@pytest.mark.parametrize("model", ["default", "fast", "stack"])
def test_every_convolution_has_constant_weights(model, tmp_path):
    """Any other is left out of the runtime's blocked layout, and runs several times slower."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "folded.onnx")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(find_model(model), options, ["CPUExecutionProvider"])
    graph = onnx.load(options.optimized_model_filepath).graph
    weights = {name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]}
    assert weights
    assert weights <= {constant.name for constant in graph.initializer}
