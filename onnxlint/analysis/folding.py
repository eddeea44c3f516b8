"""What ONNX Runtime's basic optimizations take out of a graph before TensorRT sees it."""

from onnxlint.analysis import kinds
from onnxlint.analysis.cache import per_graph
from onnxlint.model.dims import static
from onnxlint.model.elements import Node, Value
from onnxlint.model.graph import Graph

#: Their results differ from run to run, or are kept for the providers that fuse them.
_NEVER_FOLDED = frozenset(
    {
        *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
        *("DequantizeLinear", "Dropout"),
    }
)


@per_graph
def constants(graph: Graph) -> frozenset[Value]:
    """The values that are initializers once constants are folded."""
    found = {value for value in graph.values if value.tensor is not None}
    for node in graph.nodes:
        if node.op in ("Shape", "Size"):
            folds = static(node.data.shape) is not None
        else:
            is_known = node.domain in ("", "com.microsoft") and node.op_type not in _NEVER_FOLDED
            folds = is_known and not node.bodies and found.issuperset(node.operands)
        if folds:
            found.update(node.results)
    return frozenset(found)


@per_graph
def removed(graph: Graph) -> frozenset[Node]:
    """The nodes that are folded or do nothing, an If with a constant condition, and the branch that it doesn't take."""
    stored = constants(graph)
    decided = {node for node in graph.nodes_of("If") if node.data in stored and node.data.scalar() is not None}

    def is_ruled_out(node: Node) -> bool:
        scopes = (each.scope for each in (node, *node.enclosing()))
        return any(scope.owner in decided and scope.ruled_out for scope in scopes)

    gone = (node for node in graph.nodes if node.result in stored or _is_idle(node) or (decided and is_ruled_out(node)))
    return frozenset({*decided, *gone})


def _is_idle(node: Node) -> bool:
    if node.result.leaves_scope or any(value.consumers or value.leaves_scope for value in node.results[1:]):
        return False
    if node.op in kinds.CASTS:
        return node.data.dtype is not None and node.data.dtype == node.result.dtype
    training = node.input(2)
    return node.op in kinds.RENAMES and (training is None or training.scalar() == 0)
