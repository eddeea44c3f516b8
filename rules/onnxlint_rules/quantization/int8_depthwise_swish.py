from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, trt, warning
from onnxlint_rules._evidence import OTHER_ARCHITECTURE, TRT_ISSUES
from onnxlint_rules.fusion._patterns import CASTS, channels_per_group, groups, paths, quantized_type, swish_after

REPORT = f"{TRT_ISSUES}/3385"


class Int8DepthwiseSwish(Rule):
    """An INT8 depthwise convolution is followed by Swish and quantized again.

    ## Why

    TensorRT fuses the convolution, the activation and the QuantizeLinear into one layer, and may then find no
    kernel for it. The report, from Orin with 8.5.2, is still open, and others give the same message up to
    10.11. The same graph builds with Relu, or with one group. EfficientNet has this pattern in every block.

    ## Builder message

    ```text
    Could not find any implementation for node ... + PWN(Sigmoid, Mul)
    ```
    """

    id = "int8-depthwise-swish"
    ops = ("Conv",)
    claims = (
        warning("build", "reported", trt(sm=87), source=REPORT),
        warning("build", "reported", trt(), source=REPORT, caveat=OTHER_ARCHITECTURE),
    )
    help = "If the build fails here, use ReLU in place of SiLU, or try leaving this convolution unquantized."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        channels = channels_per_group(node)
        if groups(node) == 1 or not channels or channels[0] != 1 or quantized_type(node) != "int8":
            return
        norms = node.result.used_by("BatchNormalization")[:1]
        swish = swish_after((norms or [node])[0].result)
        if swish and (tail := next(paths(swish[-1].result, CASTS, {"QuantizeLinear"}), None)):
            message = "this INT8 depthwise convolution is fused with a Swish, and there may be no kernel for that."
            yield Hit(node, message, related=[*norms, *swish, *tail])
