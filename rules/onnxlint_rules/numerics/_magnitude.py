"""How large the elements of a tensor can get, as far as the graph shows it."""

import math
from collections.abc import Sequence

import numpy as np

from onnxlint.api import Evaluation, Graph, Node, Value, kinds, per_graph

#: Each type holds all integers up to this one exactly.
EXACT_UP_TO = {"bfloat16": 2**8, "float16": 2**11, "float32": 2**24}
_NO_LARGER = kinds.PICKS | kinds.CASTS | {"Abs", "Neg", "ReduceMax", "ReduceMean", "ReduceMin", "Relu"}
_BY_TYPE = {"bool": 1, "int8": 128, "uint8": 255}
_DEEPEST = 24


def magnitude(value: Value, graph: Graph) -> float | None:
    """A bound on the absolute values at the profile's largest shapes; None if the data decides."""
    bound = _bounds(graph).of(value, _DEEPEST)
    return bound if math.isfinite(bound) else None


@per_graph
def _bounds(graph: Graph) -> "_Bounds":
    return _Bounds(graph.at("max"))


class _Bounds:
    """Infinity stands for "not known"."""

    def __init__(self, at: Evaluation) -> None:
        self.at = at
        self.known: dict[Value, float] = {}

    def of(self, value: Value, depth: int) -> float:
        if value not in self.known:
            self.known[value] = min(self._find(value, depth), _BY_TYPE.get(value.dtype or "", math.inf))
        return self.known[value]

    def _find(self, value: Value, depth: int) -> float:
        contents = self.at[value].array
        if contents is None:
            contents = value.array(max_elements=1 << 16)
        if contents is not None:
            return float(np.abs(contents.astype(np.float64)).max(initial=0))
        node = value.producer
        if node is None or not node.operands or depth == 0:
            return math.inf
        if node.op in ("ArgMax", "ArgMin") or (node.op == "TopK" and value is node.output(1)):
            return self._length(node.data, [node.attrs.get("axis", -1 if node.op == "TopK" else 0)])
        return self._computed(node, depth - 1)

    def _computed(self, node: Node, depth: int) -> float:
        op = node.op
        if op in _NO_LARGER:
            return self.of(node.data, depth)
        if op in kinds.ROUNDINGS:
            return float(np.ceil(self.of(node.data, depth)))
        if op in ("CumSum", "ReduceSum"):
            return self.of(node.data, depth) * self._length(node.data, node.ints("axes", 1))
        if op == "Div":
            divisor = node.operands[-1].scalar()
            return self.of(node.data, depth) / abs(divisor) if divisor else math.inf
        if op not in ("Add", "Clip", "Concat", "Max", "Min", "Mod", "Mul", "Range", "Sub", "Where"):
            return math.inf
        bounds = [self.of(operand, depth) for operand in node.operands]
        if op in ("Add", "Sub"):
            return sum(bounds)
        if op == "Mul":
            return math.prod(bounds) if all(bounds) else 0
        if op == "Mod":
            return bounds[-1]
        if op == "Clip" and len(bounds) == 3:
            return min(max(bounds), max(bounds[1:]))
        return max(bounds)

    def _length(self, value: Value, axes: Sequence[int] | None) -> float:
        """The number of elements along these axes, or along all."""
        info = self.at[value]
        sizes = [info.dim(axis) for axis in axes] if axes else [info.volume]
        return math.prod(float(size) if isinstance(size, int) else math.inf for size in sizes)
