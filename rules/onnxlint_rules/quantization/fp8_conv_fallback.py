from collections.abc import Iterator

from onnxlint.api import Case, Context, Hit, Node, Rule, note, qdq, trt, volume, warning, windows

NOTES_10_16 = "https://docs.nvidia.com/deeplearning/tensorrt/10.16.1/getting-started/release-notes-10/10.16.1.html"
NOTES_10_3 = "https://blog.csdn.net/qq_43298381/article/details/143976221"
MOST_TAPS = 32
LARGE_KERNEL = Case(
    "A kernel of more than 32 elements",
    note("speed", "documented", trt("9.0", sm=(89, 90, 120, 121)), source=NOTES_10_16),
)
ON_ADA = Case(
    "Any FP8 convolution",
    warning(
        "build",
        "documented",
        trt("9.0", "10.2", sm=89),
        source=NOTES_10_3,
        caveat="It may be refused or run in a wider type; NVIDIA's documents don't say which.",
    ),
)


class Fp8ConvFallback(Rule):
    """An FP8 convolution has no FP8 kernel on this GPU.

    ## Why

    Ada got FP8 convolutions in TensorRT 10.3. On Ada, Hopper and sm_120, NVIDIA's notes for 10.16 and 11.0 say that
    one with a large kernel, such as 7x7, runs slowly in FP16 or FP32. Both facts are from others' copies of the notes.
    """

    id = "fp8-conv-fallback"
    ops = ("Conv",)
    needs = ("DequantizeLinear",)
    cases = (LARGE_KERNEL, ON_ADA)
    help = "Leave this layer in FP16, or quantize it to INT8."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if qdq.quantized_type(node) != "float8e4m3fn":
            return
        yield Hit(node, "this release has no FP8 convolution for Ada; 10.3 has.", ON_ADA)
        taps = volume(windows.kernel(node))
        if isinstance(taps, int) and taps > MOST_TAPS:
            yield Hit(node, f"its kernel has {taps} elements, and FP8 kernels stop at {MOST_TAPS}.", LARGE_KERNEL)
