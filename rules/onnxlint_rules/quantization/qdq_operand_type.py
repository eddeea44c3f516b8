from collections.abc import Iterator

from onnxlint.api import FLOATS, Case, Context, Hit, Node, Rule, dtype_name, error, kinds, qdq, trt, walks, warning
from onnxlint_rules._evidence import AT_PARSE, OPERATOR_TABLE, PARSE_ERROR, PARSER
from onnxlint_rules.quantization._signed import signed_fixes

QUANTIZED = ("int8", "float8e4m3fn", "int4", "float4e2m1")
IN_TABLE = (PARSE_ERROR, error("parse", "documented", trt(), source=OPERATOR_TABLE))
CARRIED = Case("Its `output_dtype` is wrong", *AT_PARSE)
UNSIGNED = Case(
    "It quantizes to UINT8",
    error("parse", "documented", trt(last="10.9"), source=PARSER),
    warning("parse", "documented", trt(), source=OPERATOR_TABLE, caveat="UINT8 is not among the documented types."),
)
USE_INT8 = "Quantize to INT8: quantize_static(..., activation_type=QuantType.QInt8, weight_type=QuantType.QInt8)."
FROM_UNSIGNED = Case("It dequantizes UINT8 weights or inputs", PARSE_ERROR, *UNSIGNED)


class QdqOperandType(Rule):
    """A QuantizeLinear or DequantizeLinear reads or makes a type that TensorRT doesn't quantize with.

    ## Why

    QuantizeLinear takes a float and makes INT8, FP8, INT4 or FP4; DequantizeLinear does the reverse. UINT8
    weights and inputs are refused. TensorRT-RTX does build a QuantizeLinear with a UINT8 zero point, by
    treating it as INT8.

    ## Fix

    Safe. Stored UINT8 weights become INT8, if they fit once the zero point is taken off.
    """

    id = "qdq-operand-type"
    ops = kinds.QDQ
    claims = IN_TABLE
    cases = (CARRIED, UNSIGNED, FROM_UNSIGNED)
    builder_messages = (
        "Found unsupported input type of UINT8",
        "input has type Int32 but must have type Float, Half, or BFloat16.",
        "Attribute output_dtype specifies an unsupported data type",
    )
    help = USE_INT8
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        dtype, zero = node.data.dtype, node.input(2)
        wanted = dtype_name(node.attrs.get("output_dtype", 0))
        if node.op == "QuantizeLinear":
            if dtype and dtype not in FLOATS:
                yield Hit(node, f"it quantizes {dtype}; it takes only floats.", help="Cast the tensor to float first.")
            elif wanted and wanted not in QUANTIZED:
                yield Hit(node, f"its output_dtype is {wanted}.", CARRIED)
            elif wanted and zero and zero.dtype not in (wanted, None):
                yield Hit(node, f"its output_dtype is {wanted} and its zero point {zero.dtype}.", CARRIED)
            elif zero and zero.dtype == "uint8":
                yield Hit(node, "it quantizes to UINT8.", UNSIGNED, fixes=signed_fixes(node))
        elif dtype == "uint8":
            origin = walks.origin(node.data, qdq.COMMUTING - kinds.CASTS)
            if origin.tensor is not None or origin.kind == "input":
                message = f"it dequantizes '{node.data.name}', which is UINT8."
                yield Hit(node, message, FROM_UNSIGNED, fixes=signed_fixes(node))
        elif dtype in (*FLOATS, "bool", "int64"):
            yield Hit(node, f"it dequantizes '{node.data.name}', which is {dtype}.")
        elif wanted and wanted not in FLOATS:
            yield Hit(node, f"its output_dtype is {wanted}; it must be a float type.", CARRIED)
