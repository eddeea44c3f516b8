"""onnx's protobuf classes and operator schemas."""

from functools import cache
from typing import TYPE_CHECKING

from onnxlint.model.deferred import submodule

if TYPE_CHECKING:
    import onnx as pb
    from onnx.defs import OpSchema
else:
    pb = submodule("onnx_ml_pb2")

__all__ = ["newest_opset", "pb", "schema", "text"]


@cache
def schema(op_type: str, opset: int, domain: str = "") -> "OpSchema | None":
    """The installed onnx's definition of an operator, or None if it has none at that opset."""
    definitions = submodule("onnx_cpp2py_export").defs
    try:
        found: OpSchema = definitions.get_schema(op_type, min(opset, 2**31 - 1), domain)
    except (definitions.SchemaError, TypeError):
        return None
    return found


def newest_opset() -> int:
    """The newest default-domain opset that the installed onnx defines."""
    return int(submodule("onnx_cpp2py_export").defs.schema_version_map()[""][1])


def text(field: str | bytes) -> str:
    """A protobuf string as text. protobuf returns bytes for a name that isn't UTF-8."""
    return field if isinstance(field, str) else field.decode("utf-8", "backslashreplace")
