from collections.abc import Iterator
from typing import NamedTuple

from onnxlint.api import Context, Hit, Node, Rule, Value, kinds, trt, walks, warning

REPORT = "https://github.com/onnx/onnx-tensorrt/issues/1034"


class _Settings(NamedTuple):
    axis: int
    reverse: bool
    exclusive: bool


class CumSumSharedInput(Rule):
    """Two CumSum nodes sum one tensor in different ways, and TensorRT returns the same result for both.

    ## Why

    From TensorRT 10.8, which added the cumulative layer, two of them on one input come out equal although
    their axes differ. NVIDIA/TensorRT#4513 shows the same for `reverse`. The reports are open. DETR's sine
    position embedding, which sums one mask along the height and along the width, has this pattern.

    TensorRT-RTX 1.4 to 1.7 compile two different kernels, and merge only sums that are really the same.
    """

    id = "cumsum-shared-input"
    claims = (warning("result", "reported", trt("10.8"), source=REPORT),)
    help = (
        "Compare the engine's outputs with ONNX Runtime's. If the input is all ones, use torch.arange; "
        "otherwise write one of the sums as a product with a triangular matrix of ones."
    )

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        first_of: dict[tuple[Value, str | None], tuple[Node, _Settings]] = {}
        for node in ctx.graph.nodes_of("CumSum"):
            settings = _settings(node)
            if settings is None or not node.live:
                continue
            # Exporters write a Cast for each sum, which the builder merges.
            other, others = first_of.setdefault(
                (walks.origin(node.data, kinds.CASTS), node.data.dtype), (node, settings)
            )
            differing = [name for name, a, b in zip(_Settings._fields, settings, others, strict=True) if a != b]
            if differing:
                message = f"another CumSum reads the same tensor with a different `{differing[0]}`"
                yield Hit(node, f"{message}, and both may return the same values.", related=[other])


def _settings(node: Node) -> _Settings | None:
    given = node.input(1)
    axes = given.ints() if given else None
    if not axes:
        return None
    axis = axes[0] % node.data.rank if node.data.rank else axes[0]
    return _Settings(axis, bool(node.attrs.get("reverse")), bool(node.attrs.get("exclusive")))
