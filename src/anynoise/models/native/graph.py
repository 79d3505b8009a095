"""Read the weights of an ONNX graph, and cut it short.

Importing the onnx package can take seconds, so this declares the few fields that it needs.
Protobuf keeps the others as they are.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field's name, number and type; a type in a list is repeated.
_FIELDS: dict[str, list[tuple[str, int, Any]]] = {
    "Model": [("graph", 7, "Graph")],
    "Graph": [("node", 1, ["Node"]), ("initializer", 5, ["Tensor"]), ("output", 12, ["Value"])],
    "Node": [("input", 1, ["string"]), ("output", 2, ["string"]), ("op_type", 4, "string")],
    "Tensor": [("dims", 1, ["int64"]), ("name", 8, "string"), ("raw_data", 9, "bytes")],
    "Value": [("name", 1, "string")],
}


def _model_class() -> Any:
    schema, Field = descriptor_pb2.FileDescriptorProto(name="onnx"), descriptor_pb2.FieldDescriptorProto
    for message, fields in _FIELDS.items():
        declared = schema.message_type.add(name=message)
        for name, number, kind in fields:
            label, kind = ("REPEATED", kind[0]) if isinstance(kind, list) else ("OPTIONAL", kind)
            typed = {"type_name": kind} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
            declared.field.append(Field(name=name, number=number, label=f"LABEL_{label}", **typed))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


_Model = _model_class()


class Graph:
    def __init__(self, data: bytes) -> None:
        self._model = _Model.FromString(data)
        self._graph = self._model.graph

    def weights(self, prefix: str) -> dict[str, np.ndarray]:
        """The float32 initialisers whose names have this prefix, without it."""
        return {
            tensor.name.removeprefix(prefix): np.frombuffer(tensor.raw_data, "<f4").reshape(tensor.dims)
            for tensor in self._graph.initializer
            if tensor.name.startswith(prefix)
        }

    def first_input(self, operation: str, touching: str) -> str:
        """Of the one node of this kind that reads or writes the value named."""
        [node] = (n for n in self._graph.node if n.op_type == operation and touching in (*n.input, *n.output))
        return node.input[0]

    def ending_at(self, outputs: Sequence[str]) -> bytes:
        """The graph with these outputs, and without what they do not need."""
        model = _Model.FromString(self._model.SerializeToString())
        graph, needed = model.graph, set(outputs)
        for index, node in reversed(list(enumerate(self._graph.node))):
            if needed.isdisjoint(node.output):
                del graph.node[index]
            else:
                needed.update(node.input)
        del graph.output[:]
        for name in outputs:
            graph.output.add(name=name)
        return model.SerializeToString()
