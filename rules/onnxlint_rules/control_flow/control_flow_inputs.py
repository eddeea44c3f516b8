from collections.abc import Iterator

from onnxlint.api import Case, Context, Hit, Node, Rule, format_shape, static
from onnxlint_rules._evidence import AT_PARSE, PARSE_ERROR

#: Exporters write a huge trip count for "no limit", and the parser reads it so from here on.
UNLIMITED = 2**31 - 1
NO_TRIP_COUNT = Case("A Loop has scan outputs and no trip count", PARSE_ERROR)


class ControlFlowInputs(Rule):
    """A Loop's trip count or condition, or an If's condition, has a form that the parser refuses.

    ## Why

    - TensorRT-RTX needs a trip count to size a Loop's scan outputs. A `while` loop has none, or has the
      largest integer.
    - If a Loop has no condition input, its body can't read the condition.
    - An If's condition must have a static shape with one element.
    """

    id = "control-flow-inputs"
    ops = ("If", "Loop")
    claims = AT_PARSE
    cases = (NO_TRIP_COUNT,)
    builder_messages = (
        "TensorRT cannot infer the shape of scan output c since no trip limit was set.",
        "Node input was not registered.",
        "Failed to convert the input cond to a scalar.",
    )

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if node.op == "If":
            yield from _condition(node)
            return
        body, trips = node.bodies.get("body"), node.input(0)
        if body is None:
            return
        unlimited = trips is None or (trips.tensor is not None and (trips.scalar() or 0) >= UNLIMITED)
        if unlimited and (scanned := body.outputs[max(1, len(node.inputs) - 1) :]):
            advice = "Loop with `for _ in range(most)` and break early, so that the loop has a real trip count."
            yield Hit(node, f"it has the scan output '{scanned[0].name}' and no trip count.", NO_TRIP_COUNT, advice)
        if node.input(1) is None and any(condition.consumers for condition in body.inputs[1:2]):
            advice = "Give the Loop a constant true as its condition."
            yield Hit(node, "it has no condition input, and its body reads the condition.", help=advice)


def _condition(node: Node) -> Iterator[Hit]:
    shape = node.data.shape
    inferred = shape is not None and all(isinstance(dim, int) or dim.origin != "opaque" for dim in shape)
    if inferred and (static(shape) is None or node.data.info.volume != 1):
        advice = "Reduce the condition to a scalar with .any() or .all()."
        yield Hit(node, f"its condition has the shape {format_shape(shape)}; it must be one element.", help=advice)
