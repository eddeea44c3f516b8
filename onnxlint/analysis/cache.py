"""Work something out once for a model, however many rules and targets ask."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from onnxlint.model.graph import Graph

T = TypeVar("T")


def cached(graph: Graph, key: object, compute: Callable[[], T]) -> T:
    if key not in graph.cache:
        graph.cache[key] = compute()
    result: T = graph.cache[key]
    return result


def per_graph(compute: Callable[[Graph], T]) -> Callable[[Graph], T]:
    """Decorates a function of a graph alone."""
    return wraps(compute)(lambda graph: cached(graph, compute, lambda: compute(graph)))
