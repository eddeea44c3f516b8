"""Where to cut a model so that some nodes, and all that depends on them, run after the engine."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from onnxlint.analysis import kinds
from onnxlint.analysis.cache import per_graph
from onnxlint.analysis.precision import product_work
from onnxlint.analysis.walks import reach
from onnxlint.model.dims import Shape, Unknown
from onnxlint.model.elements import Node, Value
from onnxlint.model.graph import Graph

#: What an engine can return.
OUTPUT_TYPES = ("bfloat16", "bool", "float16", "float32", "int32", "int64", "uint8")
_OTHER_PRODUCTS = re.compile("Attention|Conv|Gemm|LSTM|MatMul|MoE")


class Cut(NamedTuple):
    """tail: the nodes of the main graph that move, in order.

    copied: the constants that the tail reads, and those that they are computed from. It gets its own copy of each.
    crossing: what else it reads or returns, which the head has to hand over. Inputs of the model may be among them.
    """

    tail: list[Node]
    copied: list[Value]
    crossing: list[Value]


def cut_before(graph: Graph, nodes: Iterable[Node]) -> Cut | None:
    """The cut with the largest head. None if there is none, or if the head would be left the smaller part."""
    needed = _needed(graph)
    moved = {outer for node in nodes if (outer := [node, *node.enclosing()][-1]) in needed}
    while moved:
        moved = set(reach(moved, needed.__getitem__))
        tail = sorted(moved, key=lambda node: node.index)
        wanted = [*(value for node in tail for value in _read(node)), *graph.outputs]
        outside = [value for value in dict.fromkeys(wanted) if value.producer not in moved]
        crossing = [value for value in outside if not _can_be_copied(value)]
        stuck = [value for value in crossing if not _can_cross(value)]
        if not stuck:
            copied = list(reach(filter(_can_be_copied, outside), _copied_with))
            return Cut(tail, copied, crossing) if _is_worth_it(graph, moved, crossing) else None
        if any(value.producer is None for value in stuck):
            return None
        moved.update(value.producer for value in stuck if value.producer)
    return None


def is_recomputed(value: Value) -> bool:
    """Whether a copy of this constant is its node. If not, as for a fixed size of a tensor, it is its contents."""
    node = value.producer
    return node is not None and all(source.is_constant for source in _read(node))


@per_graph
def products(graph: Graph) -> dict[Node, int]:
    """The multiplications in each product. For the quantized and fused kinds, each weight is used once per position."""
    work = product_work(graph)
    for node in graph.nodes_of(*filter(_OTHER_PRODUCTS.search, graph.ops)):
        if node.live and not node.result.is_constant and node not in work:
            shape = graph.at("opt")[node.result].shape or ()
            positions = (*shape[:1], *shape[2:]) if "Conv" in node.op_type else shape[:-1]
            weights = max((_volume(value.shape or ()) for value in node.operands if value.is_constant), default=1)
            work[node] = weights * _volume(positions)
    return work


def _volume(shape: Shape) -> int:
    return math.prod(dim for dim in shape if isinstance(dim, int))


def _read(node: Node) -> list[Value]:
    return [*node.operands, *node.captures]


@per_graph
def _needed(graph: Graph) -> dict[Node, list[Node]]:
    """The nodes of the main graph that lead to an output, if only by their shape, each with its readers among them."""

    def makers(values: Iterable[Value]) -> Iterator[Node]:
        return (value.producer for value in values if value.producer is not None)

    readers: dict[Node, list[Node]] = {n: [] for n in reach(makers(graph.outputs), lambda n: makers(_read(n)))}
    for node in readers:
        for maker in makers(_read(node)):
            readers[maker].append(node)
    return readers


def _copied_with(value: Value) -> list[Value]:
    return _read(value.producer) if value.producer is not None and is_recomputed(value) else []


def _can_be_copied(value: Value) -> bool:
    return value.is_constant and all(
        source.tensor is not None or is_recomputed(source) or source.info.array is not None
        for source in reach([value], _copied_with)
    )


def _can_cross(value: Value) -> bool:
    """A quantized tensor stays with the node that dequantizes it."""
    return value.dtype in OUTPUT_TYPES and value.shape is not None and not value.made_by("QuantizeLinear")


def _is_worth_it(graph: Graph, moved: Collection[Node], crossing: Iterable[Value]) -> bool:
    """The head computes something, and has half or more of the multiplications that don't depend on the data."""
    makers = reach(crossing, lambda value: _read(value.producer) if value.producer and not value.is_constant else ())
    if all(v.producer is None or v.is_constant or v.producer.op in (*kinds.VIEWS, "Shape") for v in makers):
        return False
    head = tail = 0
    for node, work in products(graph).items():
        if [node, *node.enclosing()][-1] not in moved:
            head += work
        elif not any(isinstance(dim, Unknown) and dim.origin != "input" for dim in node.result.shape or ()):
            tail += work
    return head >= tail
