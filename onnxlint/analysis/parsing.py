"""How TensorRT's parser sees a node's sizes, types and features."""

from collections.abc import Iterator, Set

from onnxlint.model.dims import Dim, Unknown
from onnxlint.model.elements import Node, Value
from onnxlint.model.graph import Graph
from onnxlint.targets import operators


def with_features(graph: Graph, plugins: Set[str], kind: str) -> Iterator[tuple[Node, str, tuple[int, ...]]]:
    """Each node with each of its operator's restricted features of one kind, and the inputs that it names."""
    for op in sorted(graph.ops - plugins):
        if features := operators.features(op, kind):
            for node in graph.nodes_of(op):
                for feature, positions in features:
                    yield node, feature, positions


def is_dynamic(size: Dim) -> bool:
    """Whether the parser sees -1. A size that we failed to infer may well be fixed for it."""
    return isinstance(size, Unknown) and size.origin != "opaque"


def differ_for_parser(first: Dim, second: Dim) -> bool:
    """To the parser all dynamic sizes are alike, and unlike every fixed one."""
    if isinstance(first, int):
        return first != second if isinstance(second, int) else is_dynamic(second)
    return isinstance(second, int) and is_dynamic(first)


def parsed_type(value: Value) -> str | None:
    """The type that the parser gives a value: it has no float64."""
    return "float32" if value.dtype == "float64" else value.dtype


def takes_weights_path(node: Node, value: Value) -> bool:
    """Whether the parser handles the input as weights. Clip does so only if no bound is computed or left blank."""
    inputs = node.inputs[1:] if node.op == "Clip" else [value]
    return all(other is not None and other.tensor is not None for other in inputs)
