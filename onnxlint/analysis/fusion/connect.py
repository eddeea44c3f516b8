"""Join neighbouring nodes into the largest sets that can each run in one step."""

from __future__ import annotations

from collections.abc import Set

from onnxlint.analysis.fusion.plan import Flow
from onnxlint.model.elements import Node


def connect(flow: Flow, members: Set[Node], enders: Set[Node] = frozenset()) -> list[list[Node]]:
    """Split `members` into connected sets, so that no path leaves a set and comes back into it.

    The result of one of `enders` can't be used inside its own set.
    """
    leaders = Leaders()
    crossings = _join_by_stage(flow, members, enders, leaders)

    # A set that serves only one later set moves into it, which saves writing its result.
    served: dict[Node, list[Node]] = {}
    for source, reader in crossings:
        served.setdefault(leaders.find(source), []).append(reader)
    closed = {leaders.find(node) for node in enders}
    for head in sorted(served.keys() - closed, key=lambda node: -node.index):
        later, *others = {leaders.find(reader) for reader in served[head]}
        if not others and later is not head and later in members and later.scope is head.scope:
            leaders[head] = later

    sets: dict[Node, list[Node]] = {}
    for node in reversed(flow.nodes):
        if node in members:
            # A leader comes after its followers, so its own entry is final by now.
            if node in leaders:
                leaders[node] = leaders.get(leaders[node], leaders[node])
            sets.setdefault(leaders.get(node, node), []).append(node)
    return [nodes[::-1] for nodes in reversed(sets.values())]


class Leaders(dict[Node, Node]):
    """A union-find forest: each node that has joined a set points to a later node of that set."""

    def find(self, node: Node) -> Node:
        while node in self:
            parent = self[node]
            self[node] = self.get(parent, parent)
            node = self[node]
        return node

    def join(self, one: Node, other: Node) -> None:
        earlier, later = sorted((self.find(one), self.find(other)), key=lambda node: node.index)
        if earlier is not later:
            self[earlier] = later


def _join_by_stage(flow: Flow, members: Set[Node], enders: Set[Node], leaders: Leaders) -> list[tuple[Node, Node]]:
    """Join the neighbours that are in one stage, and return the edges from a member that were not joined.

    A node's stage counts the outsiders and enders on the longest path to it.
    """
    ready: dict[Node, int] = {}
    crossings = []
    for node, sources in flow.sources.items():
        stage = max(map(ready.__getitem__, sources)) if sources else 0
        is_member = node in members
        ready[node] = stage if is_member and node not in enders else stage + 1
        for source in sources:
            if source not in members:
                continue
            if is_member and ready[source] == stage and source not in enders and source.scope is node.scope:
                if (head := leaders.find(source)) is not node:
                    leaders[head] = node
            else:
                crossings.append((source, node))
    return crossings
