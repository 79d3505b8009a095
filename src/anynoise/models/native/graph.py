"""Read the weights of an ONNX graph.

Importing the onnx package can take seconds, so this declares the few fields that it needs.
"""

from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field's name, number and type; a type in a list is repeated.
_FIELDS: dict[str, list[tuple[str, int, Any]]] = {
    "Model": [("graph", 7, "Graph")],
    "Graph": [("initializer", 5, ["Tensor"])],
    "Tensor": [("dims", 1, ["int64"]), ("name", 8, "string"), ("raw_data", 9, "bytes")],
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


def read_weights(data: bytes, prefix: str) -> dict[str, np.ndarray]:
    """The float32 initialisers whose names have this prefix, without it."""
    return {
        tensor.name.removeprefix(prefix): np.frombuffer(tensor.raw_data, "<f4").reshape(tensor.dims)
        for tensor in _Model.FromString(data).graph.initializer
        if tensor.name.startswith(prefix)
    }
