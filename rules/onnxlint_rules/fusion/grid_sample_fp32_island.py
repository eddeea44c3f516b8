from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, kinds, note, trt, walks

REPORT = "https://github.com/pytorch/TensorRT/issues/4074"
BETWEEN = kinds.SHUFFLES | kinds.BASIC_ARITHMETIC


class GridSampleFp32Island(Rule):
    """A GridSample runs in FP32 between Casts from and to FP16, which has given wrong values.

    ## Why

    The RIFE frame interpolator, built strongly typed, is wrong from TensorRT 10.14.1 when only its warping is
    in FP32. It shows only in the whole model, so this is a sketch of the pattern.
    """

    id = "grid-sample-fp32-island"
    ops = ("GridSample",)
    claims = (note("result", "reported", trt("10.14"), source=REPORT),)
    help = "If the engine's results are wrong, use one precision for the GridSample and the layers around it."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        before = walks.maker(node.data, kinds.CASTS, BETWEEN)
        if node.data.dtype != "float32" or before is None or before.data.dtype != "float16":
            return
        for path in walks.paths(node.result, BETWEEN, kinds.CASTS):
            if path[-1].result.dtype == "float16":
                message = "it runs in FP32 between Casts from and to FP16, which has given wrong values."
                yield Hit(node, message, related=[before, *path])
                return
