from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, qdq, rtx, warning

MATRIX = "https://docs.nvidia.com/deeplearning/tensorrt-rtx/latest/getting-started/support-matrix-1/1.5.html"


class TuringInt8Weights(Rule):
    """A matrix product has INT8 weights and float activations, which TensorRT-RTX doesn't support on Turing.

    ## Why

    The support matrix lists weight-only INT8 products as unsupported on sm_75. The ahead-of-time build passes, so
    `--confirm` can't tell, and the matrix doesn't say what happens on the GPU.
    """

    id = "turing-int8-weights"
    ops = ("Gemm", "MatMul")
    needs = ("DequantizeLinear",)
    claims = (warning("run", "documented", rtx(sm=75), source=MATRIX),)
    help = "For Turing, keep the weights in FP16."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        quantized = [value for value in node.operands[:2] if qdq.dequantized(value)]
        source = qdq.dequantized(quantized[0]) if len(quantized) == 1 and quantized[0].is_constant else None
        if source and source.dtype == "int8" and not node.result.is_constant:
            yield Hit(node, "only its weights are INT8, which builds but isn't supported on this architecture.")
