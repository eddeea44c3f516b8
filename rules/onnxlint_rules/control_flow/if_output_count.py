from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, Value, operators


class IfOutputCount(Rule):
    """TensorRT 8 loses an output of an If's branch.

    ## Why

    Before 9.0 the parser doesn't go by a branch's list of outputs. It looks for the tensors that the branch's layers
    make and none of them reads. So an output is missed if it is a constant or comes from outside, or if another node
    of the branch reads it too. That does no harm if every output is missed, as the parser then uses the list.
    """

    id = "if-output-count"
    ops = ("If",)
    claims = operators.checked("If's branch has an output that is no leaf")
    builder_messages = ("The then/else branches of an If operator must have the same number of outputs.",)
    help = "Pass each output of the branch through an Identity of its own, or make one If for each output."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if node.data.tensor is not None:
            return  # The parser reads only the branch that is taken, and goes by its list.
        for body in node.bodies.values():
            lost = [value for value in body.outputs if value.scope is not body or not _is_leaf(value)]
            if 0 < len(lost) < len(body.outputs):
                yield Hit(node, f"this release's parser misses the output {lost[0].name} of its {body.name}.")
                return


def _is_leaf(value: Value) -> bool:
    return value.tensor is None and not value.consumers
