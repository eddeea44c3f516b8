"""Which nodes can change their float type, by ONNX's definitions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxlint.analysis.kinds import CASTS
from onnxlint.analysis.precision.operators import floats
from onnxlint.model.dtypes import FLOATS
from onnxlint.model.elements import Node, Value
from onnxlint.model.protos import schema

#: They read an input's shape, whatever its type.
SHAPE_READERS = ("Shape", "Size")
_SPELLING = {"float32": "float", "float64": "double"}


def working_type(node: Node) -> str | None:
    """The float type that it computes in."""
    return next((value.dtype for value in (*floats(node.results), *following(node))), None)


def following(node: Node) -> list[Value]:
    """The float inputs whose type follows the node's."""
    if node.op in SHAPE_READERS:
        return []
    return floats(node.operands[:1] if node.op in (*CASTS, "Resize", "Upsample") else node.operands)


def can_take(node: Node, dtype: str, opset: int) -> bool:
    """Whether it stays valid at `opset` if its float results and `following` inputs all become `dtype`."""
    definition = None if node.domain or node.bodies else schema(node.op_type, opset)
    if definition is None or node.op == "Constant" or any(v.dtype is None for v in (*node.operands, *node.results)):
        return False
    wanted = f"tensor({_SPELLING.get(dtype, dtype)})"
    allowed = {each.type_param_str for each in definition.type_constraints if wanted in each.allowed_type_strs}
    read = _type_names(definition.inputs, node.inputs, following(node))
    made = _type_names(definition.outputs, node.outputs, [value for value in node.results if value.dtype in FLOATS])
    return read | made <= allowed and (made <= read or node.op in (*CASTS, "ConstantOfShape"))


def _type_names(formal: Sequence[Any], actual: Sequence[Value | None], chosen: list[Value]) -> set[str]:
    """The last formal parameter may repeat."""
    places = [place for place, value in enumerate(actual) if value in chosen]
    return {formal[min(place, len(formal) - 1)].type_str if formal else "" for place in places}
