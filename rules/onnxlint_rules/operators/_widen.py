"""The fix that runs one node in a wider type."""

from onnxlint.api import Edit, Fix, Node, Ref, kinds


def widened(node: Node, narrow: str, wide: str) -> Fix:
    """Cast its `narrow` inputs to `wide`, and its results back."""

    def plan() -> Edit:
        edit = Edit(node)
        inputs = [edit.cast(value, wide) if value and value.dtype == narrow else value for value in node.inputs]
        if node.op in kinds.RECURRENT and inputs[0] is not None:
            inputs[0] = negated_twice(edit, inputs[0])
        outputs = [edit.fresh() if value and value.dtype == narrow else value for value in node.outputs]
        edit.copy(node, inputs, outputs)
        for made, value in zip(outputs, node.outputs, strict=True):
            if made is not None and made is not value:
                edit.cast(made, narrow, into=value)
        return edit

    return Fix("safe", f"Run it in {wide}", plan)


def negated_twice(edit: Edit, value: Ref) -> Ref:
    """The same numbers, behind arithmetic that the compiler keeps. See recurrent-upcast-input."""
    return edit.add("Neg", edit.add("Neg", value))
