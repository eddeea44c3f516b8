"""Split nodes between two types so that the fewest tensors need a Cast."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from onnxlint.model.elements import Node

#: A node that may take either type; or True or False for an end that has the first or the second.
End = Node | bool


def fewest_casts(tensors: Iterable[set[End]], preferred: bool) -> set[Node]:
    """The nodes that don't get the `preferred` type. A tensor costs one Cast unless all its ends agree.

    This is a minimum cut of a hypergraph: each tensor is an edge of capacity 1 that all its ends lead into and out of.
    """
    import networkx as nx

    flow: nx.DiGraph[Hashable] = nx.DiGraph()
    flow.add_nodes_from((True, False))
    for number, ends in enumerate(tensors):
        if len(ends) > 1 and not ends >= {True, False}:
            flow.add_edge((number, "in"), (number, "out"), capacity=1)
            flow.add_edges_from((end, (number, "in")) for end in ends)
            flow.add_edges_from(((number, "out"), end) for end in ends)
    _, (_, others) = nx.minimum_cut(flow, preferred, not preferred, flow_func=nx.flow.boykov_kolmogorov)
    return {end for end in others if isinstance(end, Node)}
