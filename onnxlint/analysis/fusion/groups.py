"""What a prediction is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from onnxlint.model.elements import Node


class Group(NamedTuple):
    """Nodes that are expected to run as one kernel, in topological order.

    kind: "conv" or "gemm" (with an epilogue), "attention", "normalization", "reduction", "pointwise",
        "copy" (it only moves data), "single" (an operator with a kernel of its own), or "region".
    """

    nodes: tuple[Node, ...]
    kind: str


class Fusion:
    """The kernels predicted for one target.

    groups: in the order of their last nodes. No node is in two. Dead code, arithmetic on shapes and a
        Reshape between two kernels run no kernel, and so are in none.
    regions: an estimate of what classic TensorRT compiles as one `ForeignNode`, which can span many
        kernels. NVIDIA doesn't document their membership. Empty for TensorRT-RTX.
    """

    def __init__(self, groups: Sequence[Group], find_regions: Callable[[], Sequence[Group]] = tuple) -> None:
        self.groups = groups
        self._find_regions = find_regions

    @cached_property
    def regions(self) -> Sequence[Group]:
        return self._find_regions()

    def group_of(self, node: Node) -> Group | None:
        return self._group_by_node.get(node)

    def region_of(self, node: Node) -> Group | None:
        return self._region_by_node.get(node)

    @cached_property
    def _group_by_node(self) -> dict[Node, Group]:
        return {node: group for group in self.groups for node in group.nodes}

    @cached_property
    def _region_by_node(self) -> dict[Node, Group]:
        return {node: region for region in self.regions for node in region.nodes}
