from collections.abc import Iterator

from onnxlint.api import WIDE_TYPES, Case, Context, Hit, Node, Rule, error, rtx, warning

REPORT = "https://github.com/pytorch/TensorRT/pull/4645"
SECOND_HAND = warning("run", "reported", rtx(sm=75), source=REPORT, caveat="This was reported through Torch-TensorRT.")
IN_FP32 = error("run", "reported", rtx(last="1.6", sm=75), source=REPORT)
NOT_IN_FP32 = Case("The product is not in FP32", SECOND_HAND)


class TuringCdist(Rule):
    """A MatMul is fused with a square root on Turing under TensorRT-RTX, as in `torch.cdist`.

    ## Why

    Above 25 rows, `torch.cdist(p=2)` is a matrix product followed by a little arithmetic and Sqrt. On a T4 the
    fused kernel fails to compile when the execution context is created, in FP16 too, although a plain FP16
    MatMul runs. The build passes, so `--confirm` can't show this.
    """

    id = "turing-cdist"
    ops = ("Einsum", "Gemm", "MatMul")
    needs = ("Sqrt",)
    claims = (IN_FP32, SECOND_HAND)
    cases = (NOT_IN_FP32,)
    builder_messages = ("cuDNN graph compilation failed: No valid engine configs for Matmul_MUL_SUB_SQRT_",)
    help = 'Avoid the product: torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist").'

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        group = ctx.fusion(ctx.targets_in(rtx(sm=75))[0]).group_of(node)
        if group is None or group.kind != "gemm":
            return
        path = [node]
        for member in group.nodes:
            if any(value.producer in path for value in member.operands):
                path.append(member)
                if member.op == "Sqrt":
                    steps = ", ".join(step.op for step in path[1:])
                    message = f"its result goes through {steps}, and there is no kernel for that fusion."
                    yield Hit(
                        node, message, None if node.data.dtype in WIDE_TYPES else NOT_IN_FP32, related=group.nodes
                    )
                    return
