"""What decides when a Loop ends."""

from onnxlint.api import Node
from onnxlint_rules.fusion._patterns import origin


def can_end_early(loop: Node) -> bool:
    """Whether the body computes the condition, rather than passing it on or returning true."""
    body, initial = loop.bodies.get("body"), loop.input(1)
    if body is None or not body.outputs or initial is None:
        return False
    condition = origin(body.outputs[0])
    return condition not in (*body.inputs[1:2], origin(initial)) and not condition.scalar()
