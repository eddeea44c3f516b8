"""A copy of a model that ONNX Runtime's CPU kernels can run.

FP16 and BF16 are widened to FP32, since few kernels take them. Either can be emulated by rounding after each
node. Functions are inlined, and large weights become inputs, so the copy is small whatever the model's size.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxlint.model.dtypes import CODES, NUMPY, TYPE_ATTRIBUTES
from onnxlint.model.elements import Node, Scope, Value
from onnxlint.model.encode import make_attribute, make_tensor
from onnxlint.model.external import ExternalDataError
from onnxlint.model.graph import Graph
from onnxlint.model.protos import pb
from onnxlint.model.tensors import Array, Tensor
from onnxlint.native.runtime import Runtime, Session, UncheckedError
from onnxlint.native.unsigned import on_unsigned

NARROW = ("bfloat16", "float16")
_NARROW_CODES = tuple(CODES[dtype] for dtype in NARROW)
_INLINE_ELEMENTS = 1 << 14
_IR_VERSION = 10


def widened(dtype: str) -> str:
    return "float32" if dtype in NARROW else dtype


class Runnable:
    """model: the copy. inputs: its names for the graph's inputs. weights: how to read its other inputs.

    round_half, round_bfloat: whether to emulate FP16, and BF16.
    """

    def __init__(self, graph: Graph, round_half: bool, round_bfloat: bool = False) -> None:
        self._rounded = ["float16"] * round_half + ["bfloat16"] * round_bfloat
        self._names: dict[Value, str] = {}
        self.weights: dict[str, Callable[[], Array]] = {}
        self.model = pb.ModelProto(ir_version=_IR_VERSION)
        for domain, version in {node.domain: node.opset for node in graph.nodes}.items() or [("", graph.opset)]:
            self.model.opset_import.add(domain=domain, version=version)
        self.inputs = [self._name(value) for value in graph.inputs]
        self._fill(self.model.graph, graph.main)

    def session(self, runtime: Runtime, pooled: bool = False) -> Session:
        return Session(runtime, self.model.SerializeToString(), self.weights, pooled)

    def feeds(self, arrays: Sequence[Array]) -> dict[str, Array]:
        """What to run the copy on, given an array for each of the graph's inputs."""
        pairs = zip(self.inputs, arrays, strict=True)
        return {name: array.astype(widened(array.dtype.name), copy=False) for name, array in pairs}

    def _name(self, value: Value | None) -> str:
        return "" if value is None else self._names.setdefault(value, f"v{len(self._names)}")

    def _declare(self, entry: pb.ValueInfoProto, value: Value) -> None:
        entry.name = self._name(value)
        if value.declared is not None and value.declared.WhichOneof("value") not in (None, "tensor_type"):
            entry.type.CopyFrom(value.declared)
        elif value.dtype in CODES:
            entry.type.tensor_type.elem_type = CODES[widened(value.dtype)]

    def _fill(self, target: pb.GraphProto, scope: Scope) -> None:
        target.name = scope.name or "main"
        for position, value in enumerate(scope.inputs):
            self._declare(target.input.add(), value)
            if scope.owner is not None and scope.owner.op == "Loop" and position < 2:
                target.input[-1].type.tensor_type.shape.SetInParent()  # the runtime needs their rank
        for value in scope.initializers:
            self._store(value)
        for node in scope.nodes:
            if node.op == "Constant" and node.result.tensor is not None:
                self._store(node.result)
            elif node.results:
                self._add(target, node)
        for position, value in enumerate(scope.outputs):
            self._declare(target.output.add(), value)
            if scope.owner is not None and scope.owner.op == "Scan" and value.shape is not None:
                shape = target.output[-1].type.tensor_type.shape  # the runtime allocates a Scan's outputs first
                shape.SetInParent()
                for dim in value.shape:
                    shape.dim.add(dim_value=dim if isinstance(dim, int) else None)
            target.output[-1].name = f"out{position}_{id(scope)}"
            target.node.add(op_type="Identity", input=[self._name(value)], output=[target.output[-1].name])

    def _store(self, value: Value) -> None:
        tensor, main = value.tensor, self.model.graph
        if tensor is None or not (value.consumers or value.leaves_scope):
            return
        if tensor.size > _INLINE_ELEMENTS and tensor.dtype in (*NUMPY, *NARROW):
            self.weights[self._name(value)] = lambda: _widened_array(tensor)
            self._declare(main.input.add(), value)
        else:
            main.initializer.append(_inline(tensor))
            main.initializer[-1].name = self._name(value)

    def _add(self, target: pb.GraphProto, node: Node) -> None:
        copy = pb.NodeProto(op_type=node.op_type, domain=node.domain)
        copy.input.extend(map(self._name, node.inputs))
        copy.output.extend(map(self._name, node.outputs))
        # ONNX Runtime runs onnx's definition of this one, whose variance cancels in FP32 on a near-flat input.
        exact = {"stash_type": CODES["float64"]} if node.op == "GroupNormalization" and node.opset >= 21 else {}
        for name, value in (node.attrs | exact).items():
            if isinstance(value, Tensor):
                copy.attribute.add(name=name, type=pb.AttributeProto.TENSOR, t=_inline(value))
            elif isinstance(value, pb.AttributeProto):
                copy.attribute.append(value)
            else:
                narrow = name in TYPE_ATTRIBUTES and value in _NARROW_CODES
                copy.attribute.append(make_attribute(name, CODES["float32"] if narrow else value))
        for name, body in node.bodies.items():
            self._fill(copy.attribute.add(name=name, type=pb.AttributeProto.GRAPH).g, body)
        rounded = [output for output in node.results if output.dtype in self._rounded]
        for output in rounded:
            copy.output[node.outputs.index(output)] += "_exact"
        self._place(target, node, copy)
        for output in rounded:
            name = self._name(output)
            for source, result, dtype in (("_exact", "_half", str(output.dtype)), ("_half", "", "float32")):
                cast = target.node.add(op_type="Cast", input=[name + source], output=[name + result])
                cast.attribute.append(make_attribute("to", CODES[dtype]))

    def _place(self, target: pb.GraphProto, node: Node, copy: pb.NodeProto) -> None:
        target.node.extend(on_unsigned(node, copy))


def _array(tensor: Tensor) -> Array:
    array = tensor.array()
    if array is None:
        _loaded(tensor)
        raise UncheckedError(f"the data of '{tensor.proto.name}' is malformed")
    return array


def _widened_array(tensor: Tensor) -> Array:
    array = _array(tensor)
    return array.astype(widened(array.dtype.name), copy=False)


def _loaded(tensor: Tensor) -> pb.TensorProto:
    try:
        return tensor.load()
    except ExternalDataError as error:
        raise UncheckedError(str(error)) from None


def _inline(tensor: Tensor) -> pb.TensorProto:
    return make_tensor("", _array(tensor), "float32") if tensor.dtype in NARROW else _loaded(tensor)
