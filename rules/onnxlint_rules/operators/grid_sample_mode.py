from collections.abc import Iterator

from onnxlint.api import Context, Edit, Fix, Hit, Node, Rule, error, rtx, trt, warning
from onnxlint_rules._evidence import EARLIER_RELEASE, IMPORTERS, TRT_ISSUES

REPORT = f"{TRT_ISSUES}/4646"
MAYBE_FIXED = "This was last reported on 11.1. TensorRT-RTX 1.6 has a fix, and this release may have it too."


class GridSampleMode(Rule):
    """A GridSample asks for `linear` or `cubic`, and silently gets nearest-neighbour sampling.

    ## Why

    Opset 20 renamed the modes `bilinear` and `bicubic` to `linear` and `cubic`. The parser knows only the old
    names and takes any other for `nearest`. The engine builds, runs and returns plausible but wrong values.
    Optical flow, stereo and deformable attention models are affected.

    The parsed layer shows it with no GPU: its `interpolation_mode` is `NEAREST` in TensorRT-RTX 1.4 and 1.5,
    and right from 1.6. For classic TensorRT it is in the parser's source at 10.1, and reported on 10.13 and 11.1.

    ## Fix

    Safe, for `linear`: the attribute is dropped. Linear is the default both in ONNX and in the parser.
    """

    id = "grid-sample-mode"
    ops = ("GridSample",)
    claims = (
        error("result", "measured", rtx(last="1.5")),
        error("result", "reported", trt("10.13", "11.1"), source=REPORT),
        error("result", "documented", trt("10.1", "10.12"), source=IMPORTERS),
        warning("result", "reported", trt("11.2"), source=REPORT, caveat=MAYBE_FIXED),
        warning("result", "reported", trt(), source=REPORT, caveat=EARLIER_RELEASE),
    )
    help = "Export with opset_version=19 or lower, where the modes have the names that the parser knows."
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        mode = node.attrs.get("mode")
        if mode in ("linear", "cubic"):
            fix = Fix("safe", "Drop the mode attribute, since linear is the default", lambda: _without_mode(node))
            message = f"the parser doesn't know the mode '{mode}' and samples the nearest pixel instead, with no error."
            yield Hit(node, message, fixes=[fix] if mode == "linear" else [])


def _without_mode(node: Node) -> Edit:
    edit = Edit(node)
    edit.copy(node, outputs=node.outputs, mode=None)
    return edit
