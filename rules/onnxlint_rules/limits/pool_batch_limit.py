from collections.abc import Iterator

from onnxlint.api import Context, Edit, Fix, Hit, Node, Ref, Rule, Size, error, trt, warning, windows

ISSUE = "https://github.com/NVIDIA/TensorRT/issues/4821"
MOST = 65_535


class PoolBatchLimit(Rule):
    """An AveragePool's batch dimension is 65,536 or more.

    ## Why

    Stereo and flow models reshape a cost volume to `[b*h*w, 1, 1, w2]` before pooling it, so the pool's batch
    grows with the image: at 1536x960 and quarter resolution it is 92,160. From 65,536 on, TensorRT 10.13 and
    10.14 crash and 11.x finds no tactic. The boundary was bisected on sm_120 and the same failure is reported
    on Thor. No report covers MaxPool, and TensorRT-RTX builds it.

    ## Fix

    Safe. Reshape and ReduceMean when the windows tile the map; otherwise the batch moves into the channels.
    """

    id = "pool-batch-limit"
    ops = ("AveragePool",)
    claims = (
        error("build", "reported", trt("10.13", sm=(110, 120)), source=ISSUE),
        warning("build", "reported", trt(), source=ISSUE, caveat="Reported from 10.13 on sm_110 and sm_120."),
    )
    builder_messages = (
        "Cask Pooling Checker Execute Failure",
        "Could not find any implementation for node {ForeignNode[...]}",
        "sorted_ids.size() > 0",
    )
    help = (
        "Average without a pool, as in x.reshape(n, c, h, w // 2, 2).mean(-1) for avg_pool2d(x, [1, 2]), "
        "or pool x.reshape(1, n * c, h, w)."
    )
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        for hit in ctx.limit(node, "its batch", lambda at: at[node.data].dim(0), MOST):
            yield hit if hit.undecided else hit._replace(fixes=[_fix(node)])


def _fix(node: Node) -> Fix:
    attrs, kernel = node.attrs, node.attrs.get("kernel_shape", [])
    padded = any(attrs.get("pads", ())) or windows.pads_to_same(node) or attrs.get("ceil_mode")
    if attrs.get("strides", [1] * len(kernel)) == kernel and not padded and set(attrs.get("dilations", [1])) == {1}:
        return Fix("safe", "Replace it with Reshape and ReduceMean", lambda: _mean_of_tiles(node, kernel))
    caveat = "It isn't known whether a pool with this many channels builds."
    return Fix("safe", "Move its batch into its channels", lambda: _batch_in_channels(node, len(kernel)), caveat)


def _mean_of_tiles(node: Node, kernel: list[int]) -> Edit:
    edit = Edit(node)
    value: Ref = node.data
    shape: list[Size] = [0, 0]
    windows = []
    for axis, size in enumerate(kernel, 2):
        length = edit.length(node.data, axis)
        count = edit.compute("Div", length, size)
        if (covered := edit.compute("Mul", count, size)) != length:
            value = edit.slice(value, axis, 0, covered)
        shape += [count, size]
        windows.append(len(shape) - 1)
    edit.along("ReduceMean", edit.reshape(value, shape), windows, into=node.result, keepdims=0)
    return edit


def _batch_in_channels(node: Node, spatial_rank: int) -> Edit:
    edit = Edit(node)
    kept = [0] * spatial_rank
    batch, channels = edit.length(node.data, 0), edit.length(node.data, 1)
    # A pool takes an empty batch, but not empty channels. `empty` is 1 for the one and else 0.
    empty = edit.compute("Div", 1, edit.compute("Add", batch, 1))
    rows = edit.compute("Add", edit.compute("Mul", empty, -1), 1)
    merged = edit.compute("Mul", edit.compute("Add", batch, empty), channels)
    pooled = edit.copy(node, [edit.reshape(node.data, [rows, merged, *kept])])
    edit.reshape(pooled, [-1, channels, *kept], into=node.result)
    return edit
