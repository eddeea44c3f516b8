"""The length that an axis needs, if a Gather is to index it."""

from __future__ import annotations

from onnxlint.analysis import kinds
from onnxlint.model import dims as d
from onnxlint.model.dims import Dim, Unknown
from onnxlint.model.elements import Value
from onnxlint.model.infer.evaluation import Evaluation

#: No element of the output is larger than those of the first input.
_SAME_RANGE = kinds.SHUFFLES | kinds.CASTS | {"Expand", "Gather", "Tile"}
_DEEPEST = 16


def highest(value: Value, at: Evaluation, column: int | None = None, depth: int = _DEEPEST) -> Dim | None:
    """The largest element of a tensor of positions, or of one column of it. None if the data decides.

    A mask counts as all ones.
    """
    info, node = at[value], value.producer
    if info.dtype == "bool":
        return 1
    if (contents := info.contents) is not None and contents.size:
        contents = contents if column is None else contents[..., column]
        if contents.dtype != object:
            return int(max(contents.max(), -1 - contents.min()))
        return contents.item() if contents.size == 1 else None
    if node is None or not node.operands or depth == 0:
        return None
    if column is not None and node.op == "Concat" and len(node.operands) == info.dim(-1):
        return highest(node.operands[column], at, None, depth - 1)
    if column is not None and node.op != "Cast" and info.dim(-1) != 1:
        return None
    if node.op in _SAME_RANGE:
        return highest(node.data, at, column if node.op == "Cast" else None, depth - 1)
    if node.op in ("Add", "CumSum", "Mul", "Range", "Slice", "Sub"):
        return _computed(value, at, depth - 1)
    return None


def _computed(value: Value, at: Evaluation, depth: int) -> Dim | None:
    node = value.producer
    assert node is not None
    if len(node.operands) < 2:
        return None
    first, second = (highest(operand, at, None, depth) for operand in node.operands[:2])
    if first is None or second is None:
        return None
    if node.op == "Range":
        return d.add(second, -1) if node.operands[-1].scalar() == 1 else None
    if node.op == "CumSum":
        return d.mul(first, at[value].dim(axis[0])) if (axis := node.operands[1].ints()) else None
    if node.op == "Slice":  # of a stored 0, 1, 2, ...
        stored, length = at[node.data].volume, at[value].volume
        return d.add(d.add(second, length), -1) if stored == d.add(first, 1) and isinstance(length, Unknown) else None
    stored_operand = at[node.operands[1]].array
    if stored_operand is not None:  # its sign counts
        second = int(stored_operand.min() if node.op == "Sub" else stored_operand.max())
    elif node.op == "Sub":
        return None
    return {"Add": d.add, "Mul": d.mul, "Sub": d.sub}[node.op](first, second)
