from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, rtx, warning, windows

REPORT = "https://github.com/pytorch/TensorRT/pull/4178"


class Bf16DepthwiseConv(Rule):
    """A depthwise convolution is in BF16, which TensorRT-RTX 1.4 can't run.

    ## Why

    Torch-TensorRT's maintainers found that TensorRT-RTX 1.4 doesn't support a BF16 convolution with one
    output channel in each group, and that 1.5 does. The ahead-of-time build passes, so `--confirm` can't show
    it: the failure comes on the GPU.
    """

    id = "bf16-depthwise-conv"
    ops = ("Conv",)
    claims = (warning("run", "reported", rtx(last="1.4", sm=(80, 86, 89, 120)), source=REPORT),)
    help = "Run this convolution in FP16, or use TensorRT-RTX 1.5 or later."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        channels = windows.channels_per_group(node)
        if node.data.dtype == "bfloat16" and windows.groups(node) > 1 and channels and channels[1] == 1:
            yield Hit(
                node, f"it is a BF16 depthwise convolution ({windows.groups(node)} groups), which builds but won't run."
            )
