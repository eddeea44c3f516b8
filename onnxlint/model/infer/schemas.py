"""Ask onnx about an operator that it defines and that has no shape function here.

onnx answers from the operator's schema, or from its function body if the schema has no inference. Its native code
can crash on a malformed node, so it sees one node at a time, and only one that passes `_is_plain`.
"""

from __future__ import annotations

from collections.abc import Iterator

from onnxlint.model.dims import Dim, Shape, Unknown, derive, symbol
from onnxlint.model.dtypes import CODES, dtype_name
from onnxlint.model.elements import Node
from onnxlint.model.infer.common import ABSENT, Inference, Inputs, NotKnownError, Types
from onnxlint.model.protos import pb, schema

#: onnx multiplies sizes without checking for overflow.
_LARGEST = 2**31


def inference_of(node: Node) -> Inference | None:
    if node.bodies or not (node.domain == "" or node.domain.startswith("ai.onnx.")):
        return None
    return _FROM_ONNX if schema(node.op_type, node.opset, node.domain) else None


def _types(node: Node, ins: Inputs) -> Types:
    return [dtype_name(each.tensor_type.elem_type) for each in _inferred(node, ins)]


def _shapes(node: Node, ins: Inputs) -> list[Shape | None]:
    unknowns = _unknowns(ins)

    def size(dim: pb.TensorShapeProto.Dimension, *place: int) -> Dim:
        if dim.HasField("dim_value"):
            return dim.dim_value
        if dim.dim_param in unknowns:
            return unknowns[dim.dim_param]
        key = (id(node), *place)
        return derive(node.op, key, *unknowns.values()) if unknowns else symbol(key, "opaque")

    return [
        tuple(size(dim, position, axis) for axis, dim in enumerate(each.tensor_type.shape.dim))
        if each.tensor_type.HasField("shape")
        else None
        for position, each in enumerate(_inferred(node, ins))
    ]


def _unknowns(ins: Inputs) -> dict[str, Unknown]:
    return {_name(dim): dim for info in ins for dim in info.shape or () if isinstance(dim, Unknown)}


def _name(dim: Unknown) -> str:
    return f"d{hash(dim)}"


def _is_plain(node: Node, ins: Inputs) -> bool:
    """Every operand has a type and a rank, and no size or attribute is extreme."""
    numbers = [dim for info in ins for dim in info.shape or () if isinstance(dim, int)]
    numbers += [abs(number) for each in node.proto.attribute for number in (each.i, *each.ints)]
    typed = all(info is ABSENT or (info.dtype in CODES and info.shape is not None) for info in ins)
    return typed and all(0 <= number < _LARGEST for number in numbers)


def _inferred(node: Node, ins: Inputs) -> Iterator[pb.TypeProto]:
    import onnx

    if not _is_plain(node, ins) or any(each.ref_attr_name for each in node.proto.attribute):
        raise NotKnownError
    model = _alone(node, ins)
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, {node.domain: node.opset}
    try:
        onnx.checker.check_node(model.graph.node[0], context)
        graph = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, RuntimeError, IndexError):
        raise NotKnownError from None
    found = {entry.name: entry.type for entry in graph.value_info}
    return (found.get(name, pb.TypeProto()) for name in graph.node[0].output)


def _alone(node: Node, ins: Inputs) -> pb.ModelProto:
    """A model of just this node, with the operands whose contents are known as initializers."""
    from onnx import helper

    inputs = [f"x{position}" if value else "" for position, value in enumerate(node.inputs)]
    outputs = [f"y{position}" if value else "" for position, value in enumerate(node.outputs)]
    graph = pb.GraphProto(name="alone")
    graph.node.add(op_type=node.op_type, domain=node.domain, input=inputs, output=outputs)
    graph.node[0].attribute.extend(node.proto.attribute)
    for name, info in zip(inputs, ins, strict=False):
        if name and info.dtype:
            dims = [dim if isinstance(dim, int) else _name(dim) for dim in info.shape or ()]
            graph.input.append(helper.make_tensor_value_info(name, CODES[info.dtype], dims))
            if info.dtype in ("int32", "int64") and info.array is not None:
                graph.initializer.append(helper.make_tensor(name, CODES[info.dtype], info.array.shape, info.array))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, node.opset)])


_FROM_ONNX = Inference(_shapes, _types)
