from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, kinds, trt, walks, warning

REPORT = "https://github.com/ultralytics/ultralytics/issues/23841"
BETWEEN = kinds.SHUFFLES | kinds.CASTS | kinds.BASIC_ARITHMETIC | {"Concat", "Expand", "Mod", "Tile"}


class Int8CalibrationTopK(Rule):
    """INT8 calibration of a model that selects its detections with TopK fails on JetPack 6.

    ## Why

    With `--precision int8` and no Q/DQ nodes, TensorRT calibrates the model itself. On Orin with 10.3, that
    ends in an internal error for YOLO26's end-to-end head, which gathers boxes by the indices of a TopK.
    TensorRT 10.7 builds it, and so do the releases for x86.
    """

    id = "int8-calibration-topk"
    ops = ("TopK",)
    claims = (warning("build", "reported", trt("10.0", "10.6", sm=87), source=REPORT),)
    builder_messages = (
        "[checkSanity.cpp::checkLinks::218] Error Code 2: Internal Error (Assertion item.second != nullptr failed.",
    )
    help = "Build in FP16, export without the end-to-end head, or install TensorRT 10.7."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        indices = node.output(1)
        if "int8" not in ctx.precision or "DequantizeLinear" in ctx.graph.ops or indices is None:
            return
        related = {step for path in walks.paths(indices, BETWEEN, kinds.GATHERS) for step in path}
        if related:
            message = "its indices gather from other tensors, and INT8 calibration of that ends in an internal error."
            yield Hit(node, message, related=sorted(related, key=lambda step: step.index))
