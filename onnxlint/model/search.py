"""Find where inside a profile a limit is crossed."""

from __future__ import annotations

from collections.abc import Callable

from onnxlint.model.graph import Graph
from onnxlint.model.infer.evaluation import Evaluation
from onnxlint.model.profile import Shapes

#: Nodes that all searches on one model may evaluate. A search that would go over gives no answer.
_BUDGET = 150_000
_STEPS_TO_A_VALID_SHAPE = 32


class _OverBudgetError(Exception):
    pass


def largest_passing(graph: Graph, failing: Evaluation, passes: Callable[[Evaluation], bool]) -> Shapes | None:
    """The largest shapes that pass, on the straight line from the profile's min to `failing`'s shapes."""
    low, high = graph.profile.min, failing.shapes
    if not high or low == high or not passes(graph.at("min")):
        return None
    steps = max(b - a for name in low for a, b in zip(low[name], high[name], strict=True))
    tried: dict[object, Evaluation] = graph.cache.setdefault(largest_passing, {})

    def evaluate(step: int) -> Evaluation:
        shapes = {
            name: tuple(a + (b - a) * step // steps for a, b in zip(low[name], high[name], strict=True)) for name in low
        }
        key = tuple(shapes.values())
        if key not in tried:
            if (len(tried) + 1) * len(graph.nodes) > _BUDGET:
                raise _OverBudgetError
            tried[key] = graph.evaluate(shapes)
        return tried[key]

    def valid(step: int) -> bool:  # many models take only multiples of their stride
        return not any(node.live and node.scope is graph.main for node in evaluate(step).conflicts)

    best, good, bad = 0, 0, steps
    try:
        while bad - good > 1:
            middle = (good + bad) // 2
            below = range(middle, max(good, middle - _STEPS_TO_A_VALID_SHAPE), -1)
            step = next(filter(valid, below), None)
            if step is None:
                good = middle
            elif passes(evaluate(step)):
                best, good = step, middle
            else:
                bad = step
        return evaluate(best).shapes
    except _OverBudgetError:
        return None
