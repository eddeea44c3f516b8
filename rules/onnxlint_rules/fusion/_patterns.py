"""Short walks through the graph that several field reports share."""

from collections.abc import Iterator, Set

from onnxlint.api import Context, Node, Value

CASTS = frozenset({"Cast", "CastLike", "Identity"})
VIEWS = CASTS | {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
SHUFFLES = VIEWS | {"Transpose"}
ARITHMETIC = frozenset({"Add", "Div", "Mul", "Neg", "Sub"})
#: Keeps the cost of a search independent of the size of the graph.
_MOST_VISITED = 64


def origin(value: Value, through: Set[str] = SHUFFLES) -> Value:
    """The value that `value` is made from by operators of these kinds, following first inputs."""
    for _ in range(_MOST_VISITED):
        if value.producer is None or value.producer.op not in through:
            break
        value = value.producer.data
    return value


def paths(start: Value, through: Set[str], ends: Set[str]) -> Iterator[list[Node]]:
    """The shortest path from `start` to each nearby node in `ends`, over nodes in `through`."""
    seen: set[Node] = set()
    pending: list[tuple[Value, list[Node]]] = [(start, [])]
    for value, path in pending:  # grows as it is walked
        for node in value.consumers[:_MOST_VISITED]:
            if node in seen or not node.live:
                continue
            seen.add(node)
            if node.op in ends:
                yield [*path, node]
            elif node.op in through and len(seen) < _MOST_VISITED:
                pending += [(result, [*path, node]) for result in node.results]


def quantized_type(node: Node) -> str | None:
    """The type in which a convolution or product runs, if both its operands are dequantized from that type."""
    sources = [origin(value).made_by("DequantizeLinear") for value in node.operands[:2]]
    types = {source.data.dtype if source else None for source in sources}
    return types.pop() if len(sources) == 2 and len(types) == 1 else None


def groups(node: Node) -> int:
    return max(1, int(node.attrs.get("group", 1)))


def channels_per_group(node: Node) -> tuple[int, int] | None:
    """The input and output channels in each group of a Conv or ConvTranspose, if they are known."""
    weight = node.input(1)
    if weight is None:
        return None
    outer, inner = weight.info.dim(0), weight.info.dim(1)
    if not isinstance(outer, int) or not isinstance(inner, int):
        return None
    return (inner, outer // groups(node)) if node.op == "Conv" else (outer // groups(node), inner)


def swish_after(value: Value) -> list[Node]:
    """The nodes that compute `value * sigmoid(value)`, or none."""
    for sigmoid in value.used_by("Sigmoid"):
        for product in sigmoid.result.used_by("Mul"):
            if value in product.inputs:
                return [sigmoid, product]
    return value.used_by("Swish")[:1]


def plugin_nodes(ctx: Context, *names: str) -> list[Node]:
    """The nodes, in any domain, that name one of these plugins of TensorRT's and not one of the user's."""
    wanted = set(names) - ctx.plugins
    return ctx.graph.nodes_of(*(op for op in ctx.graph.ops if op.rpartition("::")[2] in wanted))
