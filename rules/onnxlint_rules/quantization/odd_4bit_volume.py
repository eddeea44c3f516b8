from collections.abc import Iterator

from onnxlint.api import Case, Context, Hit, Node, Rule, carried_over, error, format_shape, kinds, rtx, trt, walks
from onnxlint_rules._evidence import BUILD_ERROR, PARSE_ERROR

FOUR_BITS = ("float4e2m1", "int4")
ON_CLASSIC = carried_over("parse", trt("10.0"))
STORED = Case("The tensor is stored", error("parse", "measured", rtx(last="1.6")), BUILD_ERROR, ON_CLASSIC)
LATE = Case("The tensor is an input, or its shape is dynamic", BUILD_ERROR, ON_CLASSIC)


class Odd4BitVolume(Rule):
    """An INT4 or FP4 tensor has an odd number of elements.

    ## Why

    Two elements share a byte, and TensorRT doesn't pad the last one.
    """

    id = "odd-4bit-volume"
    ops = kinds.QDQ
    claims = (PARSE_ERROR, ON_CLASSIC)
    cases = (STORED, LATE)
    builder_messages = (
        "Sub-byte quantization with odd tensor volume is not supported.",
        "4-bit quantization requies an even number of elements.",
    )
    help = "Pad one axis to an even length, or leave this tensor in 8 or 16 bits."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        packed = node.result if node.op == "QuantizeLinear" else node.data
        if packed.dtype not in FOUR_BITS or walks.maker(node.data, ["QuantizeLinear"]):
            return
        at = ctx.graph.at("opt")
        if isinstance(size := at[packed].volume, int) and size % 2:
            at_parse = node.op == "QuantizeLinear" and isinstance(packed.info.volume, int)
            case = STORED if packed.tensor is not None else None if at_parse else LATE
            shape = f"{format_shape(at[packed].shape)}{ctx.describe(at)}"
            message = f"the {packed.dtype} tensor '{packed.name}' is {shape}: {size:,} elements, an odd number."
            yield Hit(node, message, case)
