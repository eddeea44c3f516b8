"""Put one scope's nodes in topological order."""

from __future__ import annotations

from collections.abc import Iterator

from onnxlint.model.elements import Node


def _sources(node: Node) -> Iterator[Node]:
    for value in (*node.inputs, *node.captures):
        if value is not None and value.producer is not None and value.scope is node.scope:
            yield value.producer


def _is_sorted(nodes: list[Node]) -> bool:
    seen: set[Node | None] = {None}
    for node in nodes:
        for value in (*node.inputs, *node.captures) if node.captures else node.inputs:
            if value is not None and value.producer not in seen and value.scope is node.scope:
                return False
        seen.add(node)
    return True


def sort_nodes(nodes: list[Node]) -> tuple[list[Node], list[Node]]:
    """The nodes in order, staying close to the file's, and the first node of each cycle."""
    if _is_sorted(nodes):
        return nodes, []

    import networkx as nx

    position = {node: index for index, node in enumerate(nodes)}
    flow: nx.DiGraph[int] = nx.DiGraph()
    flow.add_nodes_from(range(len(nodes)))
    flow.add_edges_from(
        (position[source], position[node]) for node in nodes for source in _sources(node) if source in position
    )
    condensed = nx.condensation(flow)
    members = {part: sorted(condensed.nodes[part]["members"]) for part in condensed}
    parts = [members[part] for part in nx.lexicographical_topological_sort(condensed, lambda p: members[p][0])]
    cyclic = [nodes[part[0]] for part in parts if len(part) > 1 or flow.has_edge(part[0], part[0])]
    return [nodes[index] for part in parts for index in part], cyclic
