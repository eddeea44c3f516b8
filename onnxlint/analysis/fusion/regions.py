"""Estimate the regions that classic TensorRT hands to its compiler as one `ForeignNode`.

NVIDIA doesn't say what goes into one. The names in public error logs show regions that span whole
transformer blocks, with their shuffles and constants, and that a plugin cuts in two. So the estimate
grows a region around each operator that is typical of them, as far as the layers with kernels of their own.
"""

from __future__ import annotations

from onnxlint.analysis import kinds
from onnxlint.analysis.fusion.connect import connect
from onnxlint.analysis.fusion.groups import Group
from onnxlint.analysis.fusion.plan import Flow
from onnxlint.model.elements import Node
from onnxlint.targets.target import Target, trt

_SEEDS = kinds.LOGIC | kinds.CASTS | kinds.NORMALIZATIONS | kinds.RECURRENT | {"Attention", "Einsum", "MatMul"}
_MEMBERS = kinds.GEMMS | kinds.POINTWISE | kinds.COPIES | kinds.REDUCTIONS | {"CumSum"}
#: Where an AveragePool was reported to fail as part of a ForeignNode: https://github.com/NVIDIA/TensorRT/issues/4866
_COMPILED_POOLS = trt("11.0", sm=(110, 120))


def compiles_pools(target: Target) -> bool:
    return _COMPILED_POOLS.matches(target)


def estimate_regions(flow: Flow, with_pools: bool) -> list[Group]:
    seeds = _SEEDS | kinds.CONTROL_FLOW | (kinds.POOLS if with_pools else frozenset())
    bodies: dict[Node, list[Node]] = {}
    members = set()
    for node in flow.nodes:
        if node.scope.owner is not None:
            *_, outermost = node.enclosing()
            bodies.setdefault(outermost, []).append(node)
        elif node.op in _MEMBERS or node.op in seeds or _is_between_casts(node):
            members.add(node)
    regions = []
    for nodes in connect(flow, members):
        if any(node.op in seeds for node in nodes):
            whole = tuple(part for node in nodes for part in (*bodies.get(node, ()), node))
            if len(whole) > 1:
                regions.append(Group(whole, "region"))
    return regions


def _is_between_casts(node: Node) -> bool:
    """A ConvTranspose was reported inside a ForeignNode together with the Casts around it."""
    return node.op == "ConvTranspose" and bool(node.data.made_by(*kinds.CASTS) or node.result.used_by(*kinds.CASTS))
