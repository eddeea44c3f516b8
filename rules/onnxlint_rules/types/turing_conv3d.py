from collections.abc import Iterator

from onnxlint.api import (
    WIDE_TYPES,
    Case,
    Context,
    Edit,
    Fix,
    Hit,
    Node,
    Ref,
    Rule,
    error,
    kinds,
    note,
    rtx,
    static,
    windows,
)
from onnxlint_rules.types._precision import absorbs_casts, half_source

REPORT = "https://github.com/pytorch/TensorRT/pull/4644"
REFUSED = error("build", "measured", rtx("1.7", sm=75))
NO_CONTEXT = error(
    "run",
    "reported",
    rtx(last="1.6", sm=75),
    source=REPORT,
    caveat="It builds, but no execution context can be created.",
)
UNTESTED = note("run", "reported", rtx("1.7", sm=75), source=REPORT, caveat="It builds in FP16, but was not run.")
IN_FP16 = Case("A Conv in FP16", NO_CONTEXT, UNTESTED)
TRANSPOSED = Case("A ConvTranspose in FP32", REFUSED)


class TuringConv3d(Rule):
    """A 3D convolution runs on Turing under TensorRT-RTX.

    ## Why

    Up to release 1.6 a forward 3D Conv builds for sm_75 and then `createExecutionContext` returns null; a 3D
    ConvTranspose works. Release 1.7 refuses both in FP32, even with a depth of 1 or a 1x1x1 kernel, and
    builds them in FP16. Classic TensorRT is not affected.

    ## Fix

    Safe, for Conv: a sum of 2D Convs, one for each step of the kernel's depth. Unsafe, on 1.7: FP16 between Casts.
    """

    id = "turing-conv3d"
    ops = kinds.CONVS
    claims = (REFUSED, NO_CONTEXT)
    cases = (IN_FP16, TRANSPOSED)
    builder_messages = (
        "Cannot compile operation '...' for Turing (SM75): FP32 3D convolution is not supported",
        "Cannot compile operation '...' for Turing (SM75): FP32 3D deconvolution is not supported",
    )
    help = "Export in FP16 for release 1.7, write it as 2D convolutions, or deploy on Turing with classic TensorRT."
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if not _is_3d(node):
            return
        forward, weights = node.op == "Conv", node.operands[1]
        refused = _is_refused(node)
        fixes = []
        if forward and static(weights.shape) and not windows.pads_to_same(node):
            fixes.append(Fix("safe", "Replace it with a sum of 2D Convs", lambda: _sum_of_2d(node)))
        if refused:
            caveat = f"This was not run on Turing. {ctx.ranges.caveat}".strip()
            fixes.append(Fix("unsafe", "Run it in FP16", lambda: _in_half(ctx), caveat))
        claims = (None if refused else IN_FP16) if forward else TRANSPOSED if refused else ()
        message = f"it is a 3D convolution in {node.data.dtype}, which TensorRT-RTX lacks on Turing."
        yield Hit(node, message, claims, fixes=fixes)


def _is_3d(node: Node) -> bool:
    return len(node.operands) >= 2 and 5 in (node.data.rank, node.operands[1].rank)


def _is_refused(node: Node) -> bool:
    upcast = half_source(node.operands[1])
    stored = node.op == "Conv" and upcast is not None and upcast.tensor is not None
    absorbed = absorbs_casts(node, node.operands[:2]) and not stored
    return node.data.dtype in WIDE_TYPES and not absorbed and node.result.info.volume != 0


def _in_half(ctx: Context) -> Edit:
    convs = ctx.graph.nodes_of(*TuringConv3d.ops)
    return ctx.convert("float16", [node for node in convs if node.live and _is_3d(node) and _is_refused(node)])


def _sum_of_2d(node: Node) -> Edit:
    edit, attrs, (data, weights, *bias) = Edit(node), node.attrs, node.operands
    filters, per_group, depth, *_ = static(weights.shape) or ()
    (stride, *strides), (gap, *dilations) = attrs.get("strides", [1] * 3), attrs.get("dilations", [1] * 3)
    pads = attrs.get("pads", [0] * 6)
    flat = {"strides": strides, "dilations": dilations, "pads": pads[1:3] + pads[4:], "group": attrs.get("group", 1)}

    frames = edit.add("Transpose", data, perm=[0, 2, 1, 3, 4])
    if pads[0] or pads[3]:
        frames = edit.pad(frames, [0, pads[0], 0, 0, 0, 0, pads[3], 0, 0, 0])
    image = [-1, per_group * flat["group"], edit.length(data, 3), edit.length(data, 4)]
    stored = edit.weights(weights) if weights.tensor and not weights.is_default else None
    total: Ref | None = None
    for step in range(depth):
        chosen = edit.slice(frames, 1, step * gap, (step + 1 - depth) * gap or None, stride)
        if stored is None:
            kernel = edit.add("Gather", weights, edit.constant(step), axis=2)
        else:
            kernel = edit.constant(stored[:, :, step], weights.dtype or "float32")
        part = edit.add("Conv", edit.reshape(chosen, image), kernel, *(bias if step == 0 else ()), **flat)
        total = part if total is None else edit.add("Add", total, part)
    assert total is not None
    height, width = (
        size if isinstance(size := node.result.info.dim(i + 1), int) else edit.length(total, i) for i in (2, 3)
    )
    frame_count = size if isinstance(size := node.result.info.dim(2), int) else edit.length(chosen, 1)
    volume = edit.reshape(total, [-1, frame_count, filters, height, width])
    edit.add("Transpose", volume, perm=[0, 2, 1, 3, 4], into=node.result)
    return edit
