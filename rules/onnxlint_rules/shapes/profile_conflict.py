from collections.abc import Iterator
from itertools import combinations

from onnxlint.api import (
    Case,
    Context,
    Evaluation,
    Graph,
    Hit,
    Node,
    Rule,
    Value,
    carried_over,
    error,
    kinds,
    rtx,
    trt,
    warning,
    windows,
)
from onnxlint_rules._evidence import BUILD_ERROR, TRT_ISSUES

MAY_BUILD = Case(
    "At the min or max shapes, or in a node that the builder doesn't check",
    warning("run", "measured", rtx(), caveat="The engine may still build, and can't run at these shapes."),
    carried_over("run"),
)
#: The builder was seen to check these at the opt shapes.
CHECKED = ("Conv", "ConvTranspose", "Pad", "Reshape", "Squeeze", "TopK")
BROADCASTING = ("Add", "And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Or", "Pow", "Sub", "Where")
#: Comparing every pair of a long Concat would take quadratic time.
MOST_OPERANDS = 8

Axis = tuple[Value, int]


class ProfileConflict(Rule):
    """The model can't run at the profile's min, opt or max shapes.

    ## Why

    An axis marked dynamic often isn't free: a traced Reshape still holds the example's size, a skip connection
    needs a multiple of the network's stride, a convolution runs out of pixels, or a TopK out of candidates.
    The builder checks only the opt shapes, and not every node there, so an engine can build for a range that
    it can't run. Where a dynamic axis must match a fixed one, it narrows the profile to the length that fits,
    if there is one.
    """

    id = "profile-conflict"
    claims = (BUILD_ERROR, error("build", "reported", trt(), source=f"{TRT_ISSUES}/3916"))
    cases = (MAY_BUILD,)
    builder_messages = ("kOPT values for profile 0 violate shape constraints: ... reshape would change volume",)
    help = (
        "Choose shapes that the model accepts, or export again with dynamic_shapes so that no size of the example "
        "input is traced into the graph."
    )

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        graph = ctx.graph
        seen: set[Node] = set(graph.declared.conflicts)
        for at in dict.fromkeys(map(graph.at, ("opt", "min", "max"))):
            for node, reason in (at.conflicts | dict(_short_top_k(graph, at))).items():
                if node not in seen and node.scope is graph.main:  # a branch needn't run at these shapes
                    seen.add(node)
                    checked = at is graph.at("opt") and _stops_the_build(node, graph)
                    yield Hit(node, f"{reason}{ctx.describe(at)}.", None if checked else MAY_BUILD)


def _short_top_k(graph: Graph, at: Evaluation) -> Iterator[tuple[Node, str]]:
    """Inference doesn't notice these, since the output's shape is well defined."""
    for node in graph.nodes_of("TopK"):
        axis, count = node.attrs.get("axis", -1), node.input(1)
        if count is None or (isinstance(node.data.info.dim(axis), int) and count.is_constant):
            continue  # fixed sizes are for shape-conflict
        wanted, length = at[count].array, at[node.data].dim(axis)
        if wanted is not None and wanted.size == 1 and isinstance(length, int) and wanted.item() > length:
            yield node, f"it takes the top {wanted.item()} of an axis of {length}"


def _stops_the_build(node: Node, graph: Graph) -> bool:
    """For a node that can't take the opt shapes."""
    if node.op in kinds.POOLS:
        return windows.overhang(node, graph.at("max")) is not None
    for pair, broadcasts in _matched_axes(node):
        lengths = {graph.at("opt")[value].dim(axis) for value, axis in pair}
        if len(lengths) == 2 and not (broadcasts and 1 in lengths):
            return not _may_be_narrowed(pair, broadcasts, graph)
    return node.op in CHECKED


def _matched_axes(node: Node) -> Iterator[tuple[tuple[Axis, Axis], bool]]:
    """The pairs of axes that must be equally long, and whether a length of 1 will do instead."""
    for a, b in combinations(node.operands[: 2 if node.op in ("Conv", "Gemm") else MOST_OPERANDS], 2):
        rank = min(a.rank or 0, b.rank or 0)
        if node.op in BROADCASTING:
            yield from ((((a, axis), (b, axis)), True) for axis in range(-rank, 0))
        elif node.op == "Concat":
            kept = [axis for axis in range(rank) if axis != node.attrs.get("axis", 1) % rank]
            yield from ((((a, axis), (b, axis)), False) for axis in kept)
        elif node.op == "MatMul":
            yield ((a, -1), (b, 0 if b.rank == 1 else -2)), False
            yield from ((((a, axis), (b, axis)), True) for axis in range(-rank, -2))
        elif node.op == "Gemm":
            yield ((a, 1 - node.attrs.get("transA", 0)), (b, node.attrs.get("transB", 0))), False
        elif node.op == "Conv" and node.attrs.get("group", 1) == 1:
            yield ((a, 1), (b, 1)), False


def _may_be_narrowed(pair: tuple[Axis, Axis], broadcasts: bool, graph: Graph) -> bool:
    """Whether one axis is fixed, and exactly one length in the other's range fits it."""
    ends = [(graph.at("min")[value].dim(axis), graph.at("max")[value].dim(axis)) for value, axis in pair]
    ranges = [range(low, high + 1) for low, high in ends if isinstance(low, int) and isinstance(high, int)]
    if len(ranges) < 2:
        return any(isinstance(value.info.dim(axis), int) for value, axis in pair)
    fixed, free = sorted(ranges, key=len)
    return len(fixed) == 1 and (fixed[0] in free) != (broadcasts and 1 in free)
