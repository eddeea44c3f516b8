"""What each node requires of the sizes of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple, TypeAlias

from onnxlint.analysis import kinds
from onnxlint.analysis.sizes.indices import highest
from onnxlint.model import dims as d
from onnxlint.model.dims import Dim, Shape
from onnxlint.model.elements import Node
from onnxlint.model.infer.evaluation import Evaluation
from onnxlint.model.info import Info


class Requirement(NamedTuple):
    """`a` equals `b`; does unless one of them is 1; or is at least `b`.

    broken: what to say if it doesn't hold, with `{a}` and `{b}`.
    """

    relation: Literal["equal", "broadcast", "at least"]
    a: Dim
    b: Dim
    broken: str

    def holds(self, value: Callable[[Dim], Any]) -> Any:
        a, b = value(self.a), value(self.b)
        if self.relation == "at least":
            return a >= b
        return (a == b) | (a == 1) | (b == 1) if self.relation == "broadcast" else a == b


Requirements: TypeAlias = Iterator[Requirement]
_Source: TypeAlias = Callable[[Node, list[Info], Evaluation], Requirements]
SOURCES: dict[str, _Source] = {}
#: What these require depends on how their indices were made. For all others, what is known of the inputs is enough.
INDEXING = ("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND")


def requirements(node: Node, at: Evaluation) -> list[Requirement]:
    """Those that don't hold whatever the sizes."""
    if node.op not in SOURCES or not node.operands or not node.results:
        return []
    ins = [Info() if value is None else at[value] for value in node.inputs]
    found = SOURCES[node.op](node, ins + [Info()] * (8 - len(ins)), at)
    return [each for each in found if not _always_holds(each)]


def _always_holds(requirement: Requirement) -> bool:
    relation, a, b, _ = requirement
    if isinstance(a, int) and isinstance(b, int):
        return bool(requirement.holds(lambda size: size))
    return a == b or (relation == "broadcast" and 1 in (a, b))


def _of(ops: str) -> Callable[[_Source], _Source]:
    def register(source: _Source) -> _Source:
        SOURCES.update(dict.fromkeys(ops.split(), source))
        return source

    return register


def _equal(a: Dim, b: Dim, what: str) -> Requirement:
    return Requirement("equal", a, b, f"{what} differ: {{a}} and {{b}}")


def _broadcast(shapes: Sequence[Shape | None]) -> Requirements:
    first, *others = (shape or () for shape in shapes)
    for position, shape in enumerate(others):
        for earlier in dict.fromkeys((first, shapes[position] or ())):
            for a, b in zip(reversed(earlier), reversed(shape), strict=False) if earlier != shape else ():
                yield Requirement("broadcast", a, b, "sizes of {a} and {b} don't broadcast")


@_of(" ".join(kinds.BROADCASTING))
def _elementwise(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    return _broadcast([info.shape for info in ins[: len(node.inputs)]] if node.opset >= 7 else [()])


@_of("Expand")
def _expand(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    wanted = ins[1].contents
    return _broadcast([ins[0].shape, () if wanted is None else tuple(wanted.ravel().tolist())])


@_of("MatMul MatMulInteger")
def _matmul(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    if (a := ins[0].shape) and (b := ins[1].shape):
        yield _equal(a[-1], b[-2:][0], "the inner dimensions")
        yield from _broadcast([a[:-2], b[:-2]])


@_of("Gemm")
def _gemm(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    inner = ins[0].dim(1 - node.attrs.get("transA", 0)), ins[1].dim(node.attrs.get("transB", 0))
    yield _equal(*inner, "the inner dimensions")
    yield from _broadcast([at[node.result].shape, ins[2].shape])


@_of("Einsum")
def _einsum(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    terms = str(node.attrs.get("equation", "")).replace(" ", "").partition("->")[0].split(",")
    sizes: dict[str, Dim] = {}
    for term, info in zip(terms, ins, strict=False):
        head, _, tail = term.partition("...")
        for axis, label in (*enumerate(head), *enumerate(tail, -len(tail))):
            yield from _broadcast([(sizes.setdefault(label, info.dim(axis)),), (info.dim(axis),)])


@_of("Concat")
def _concat(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    first, *others = [info.shape for info in ins if info.shape and info.shape != (0,)] or [()]
    for shape in others:
        for axis, (a, b) in enumerate(zip(first, shape, strict=False)):
            if axis != node.attrs.get("axis", 1) % len(first):
                yield _equal(a, b, f"its inputs' sizes on axis {axis}")


@_of("DepthToSpace Reshape SpaceToDepth Squeeze")
def _same_volume(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    if (result := at[node.result]).shape is not None:
        yield Requirement("equal", ins[0].volume, result.volume, "it can't make {b} elements of {a}")


@_of("Split")
def _split(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    axis = node.attrs.get("axis", 0)
    parts = [at[value].dim(axis) for value in node.results if at[value].shape]
    if len(parts) == len(node.outputs):
        yield _equal(ins[0].dim(axis), reduce(d.add, parts), "the axis and the sum of its parts")
        if "num_outputs" in node.attrs:
            yield Requirement("at least", parts[-1], 1, "its last part would have {a} elements")


@_of("AveragePool Conv ConvInteger ConvTranspose LpPool MaxPool QLinearConv Resize STFT Upsample")
def _windows(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    for axis, size in enumerate(at[node.result].shape or ()):
        if axis and size != ins[0].dim(axis):
            yield Requirement("at least", size, 1, f"axis {axis} of its output would have {{a}} elements")
    if node.op in ("Conv", "ConvTranspose") and ins[1].shape:
        channels = d.mul(ins[1].dim(1), node.attrs.get("group", 1)) if node.op == "Conv" else ins[1].dim(0)
        yield _equal(ins[0].dim(1), channels, "the input's and the weights' channels")


@_of("Pad")
def _pad(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    for size in at[node.result].shape or ():
        yield Requirement("at least", size, 0, "its output would have a length of {a}")
    pads = node.attrs.get("pads", ()) if ins[1].contents is None else ins[1].contents.ravel().tolist()
    if node.attrs.get("mode") == "reflect" and len(pads) == 2 * len(ins[0].shape or ()):
        for size, pad in zip((ins[0].shape or ()) * 2, pads, strict=True):
            if pad != 0:
                yield Requirement("at least", size, d.add(pad, 1), "its reflection needs an axis of {b}, not {a}")


@_of("TopK")
def _top_k(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    axis = node.attrs.get("axis", -1)
    yield Requirement("at least", ins[0].dim(axis), at[node.result].dim(axis), "it takes the top {b} of an axis of {a}")


@_of(" ".join(INDEXING))
def _indexed(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    indices, depth, is_nd = node.input(1), ins[1].dim(-1), node.op.endswith("ND")
    if indices is None or not isinstance(columns := depth if is_nd else 1, int):
        return
    for column in range(min(columns, ins[0].rank or 0)):
        if (top := highest(indices, at, column if is_nd else None)) is not None:
            length = ins[0].dim(node.attrs.get("batch_dims", 0) + column if is_nd else node.attrs.get("axis", 0))
            yield Requirement("at least", length, d.add(top, 1), "its indices need an axis of {b}, not {a}")
    if node.op.startswith("Scatter"):
        wanted = (ins[1].shape or ())[:-1] + (ins[0].shape or ())[columns:] if is_nd else ins[1].shape or ()
        for a, b in zip(wanted, ins[2].shape or (), strict=False):
            yield _equal(a, b, "the sizes of its places and its updates")


@_of("BatchNormalization InstanceNormalization LayerNormalization RMSNormalization")
def _normalization(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    length = ins[0].dim(1 if node.op in ("BatchNormalization", "InstanceNormalization") else -1)
    if ins[1].shape and ins[1].dim(-1) != 1:
        yield _equal(length, ins[1].dim(-1), "the lengths of its input and its scale")


@_of("GRU LSTM RNN")
def _recurrent(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    axis = 0 if node.attrs.get("layout") else 1
    if ins[1].shape:
        yield _equal(ins[0].dim(2), ins[1].dim(2), "the widths of its input and its weights")
    for info, batch_axis, what in ((ins[4], 0, "lengths"), (ins[5], axis, "state"), (ins[6], axis, "cell")):
        if info.shape:
            yield _equal(ins[0].dim(axis), info.dim(batch_axis), f"the batches of its input and its {what}")


@_of("GridSample")
def _grid_sample(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    yield _equal(ins[0].dim(0), ins[1].dim(0), "the batches of its input and its grid")


@_of("Attention")
def _attention(node: Node, ins: list[Info], at: Evaluation) -> Requirements:
    query, key, value, mask, past_key, past_value = ins[:6]
    for info in (key, value, past_key, past_value):
        if info.shape:
            yield _equal(query.dim(0), info.dim(0), "the batches of its inputs")
    yield _equal(key.dim(-2), value.dim(-2), "the numbers of keys and values")
    if past_key.shape and past_value.shape:
        yield _equal(past_key.dim(-2), past_value.dim(-2), "the numbers of past keys and values")
    if mask.shape:
        keys = d.add(key.dim(-2), past_key.dim(-2)) if past_key.shape else key.dim(-2)
        yield from _broadcast([mask.shape, (query.dim(0), 1, query.dim(-2), keys)])
