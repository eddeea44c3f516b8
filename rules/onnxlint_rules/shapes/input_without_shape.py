from collections.abc import Iterator

from onnxlint.api import Context, Hit, Rule, carried_over, rtx, warning
from onnxlint_rules._evidence import PARSE_ERROR

NEED_AXES = ("AveragePool", "Conv", "ConvTranspose", "Gemm", "MaxPool")
ON_CLASSIC = carried_over("parse")


class InputWithoutShape(Rule):
    """A model input has no shape, not even a rank.

    ## Why

    ONNX Runtime takes a tensor of any rank there. TensorRT needs the rank, and takes the input for a scalar.
    The model then fails at the first node that needs an axis, or builds an engine for single numbers.

    ## Builder message

    ```text
    The number of spatial dimensions and the kernel shape doesn't match up for the Conv operator.
    ```
    """

    id = "input-without-shape"
    claims = (warning("parse", "measured", rtx()), ON_CLASSIC)
    help = "Declare its rank. Each dimension may be dynamic: give it a name instead of a size."

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        for value in ctx.graph.inputs:
            declared = value.declared
            if declared is None or not declared.HasField("tensor_type") or declared.tensor_type.HasField("shape"):
                continue
            message = f"the model input {value.name} has no shape, so TensorRT takes it for a scalar."
            reader = next((node for node in value.used_by(*NEED_AXES) if node.data is value), None)
            yield Hit(reader or value, message, (PARSE_ERROR, ON_CLASSIC) if reader else None)
