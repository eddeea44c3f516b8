"""Whether a tensor is dequantized, and the Q/DQ nodes that the compiler folds into a convolution or a product."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from onnxlint.analysis import kinds, walks
from onnxlint.model.dims import Shape
from onnxlint.model.elements import Node, Value

#: The compiler moves a QuantizeLinear back, and a DequantizeLinear forward, across these.
COMMUTING = (
    kinds.SHUFFLES | kinds.CASTS | {"Abs", "Concat", "Expand", "Gather", "MaxPool", "Neg", "Pad", "Slice", "Split"}
)
#: It also takes a constant factor into the scale.
CARRIERS = COMMUTING | {"Div", "Mul"}


class Dequantized(NamedTuple):
    """A tensor's DequantizeLinear, and the nodes from there to the tensor."""

    source: Node
    between: list[Node]

    @property
    def dtype(self) -> str | None:
        return storage_type(self.source.data)

    @property
    def scale_shape(self) -> Shape | None:
        scale = self.source.input(1)
        return scale.shape if scale else None

    @property
    def is_blocked(self) -> bool:
        return len(self.scale_shape or ()) > 1

    @property
    def axis(self) -> int | None:
        """The tensor's axis that has a scale for each index, if any."""
        rank = self.source.data.rank
        if not rank or len(self.scale_shape or ()) != 1 or self.scale_shape == (1,):
            return None
        axis: int = self.source.attrs.get("axis", 1) % rank
        for step in self.between:
            if step.op == "Transpose" and axis in (order := list(step.attrs.get("perm", range(rank)[::-1]))):
                axis = order.index(axis)
        return axis

    @property
    def is_foldable(self) -> bool:
        """Whether its scale can move up to the reader. A Cast from 16 bits stops any, a reshape one per axis."""
        steps = [step for step in self.between if not walks.is_noop(step)]
        if any(step.op in kinds.CASTS and step.data.dtype != "float32" for step in steps):
            return False
        keeps_axis = self.axis is None or all(step.op in kinds.CASTS or step.op == "Transpose" for step in steps)
        return keeps_axis and self.scale_shape is not None and bool(self.source.data.rank)


def dequantized(value: Value, through: Collection[str] = CARRIERS) -> Dequantized | None:
    """The DequantizeLinear that a value comes from, by way of nodes that the compiler can move it across.

    through: fewer operators, for a fault that was seen only across those.
    """
    origin, passed = walks.upstream(value, lambda node: node.op in through and _commutes(node))
    source = origin.made_by("DequantizeLinear")
    if source is None or (storage_type(source.data) != "int8" and any(node.op == "MaxPool" for node in passed)):
        return None
    return Dequantized(source, passed[::-1])


def _commutes(node: Node) -> bool:
    if node.op == "Concat":
        sources = [walks.maker(value, ["DequantizeLinear"]) for value in node.operands]
        return all(sources) and len({source and _scale_key(source) for source in sources}) == 1
    if node.op == "MaxPool":
        return node.data.rank == 4 and node.data.dtype != "bfloat16"
    if node.op == "Pad":
        return not (node.attrs.get("value") or any(fill.scalar() != 0 for fill in node.inputs[2:3] if fill))
    if node.op in ("Div", "Mul"):
        return any(factor.scalar() is not None for factor in node.operands[1:])
    return True


def _scale_key(node: Node) -> object:
    scale = node.input(1)
    return node.data.dtype, scale and (scale.scalar() or scale)


def storage_type(value: Value) -> str | None:
    """The parser takes UINT8 for INT8."""
    return "int8" if value.dtype == "uint8" else value.dtype


def is_per_tensor(quantizer: Node) -> bool:
    scale = quantizer.input(1)
    return scale is not None and scale.info.volume == 1


def operands(node: Node, through: Collection[str] = CARRIERS) -> tuple[Dequantized, Dequantized] | None:
    """Both operands of a convolution or product, if both are `dequantized`."""
    first, weights = dequantized(node.data, through), node.input(1)
    second = first and weights and dequantized(weights, through)
    return (first, second) if first and second else None


def quantized_type(node: Node) -> str | None:
    """The one type from which both operands are dequantized, with at most shuffles and Casts since."""
    types = {operand.source.data.dtype for operand in operands(node, kinds.SHUFFLES | kinds.CASTS) or ()}
    return types.pop() if len(types) == 1 else None


def folded_operands(node: Node) -> tuple[Dequantized, Dequantized] | None:
    """Both operands of a convolution or product, if it runs on their quantized values.

    It does so only if their scales can be applied afterwards, so none may vary along a summed axis.
    """
    both = operands(node)
    if not both or not all(operand.is_foldable for operand in both):
        return None
    first, second = both
    if node.op == "Conv":
        folds = first.scale_shape == () and second.axis in (None, 0) and not second.is_blocked
    elif node.op == "ConvTranspose":
        grouped = node.attrs.get("group", 1) > 1
        folds = first.scale_shape == () and (second.scale_shape == () or second.axis == 1) and not grouped
    elif node.op == "Einsum":
        folds = first.axis is None and second.axis is None
    else:
        ranks = [value.rank or 2 for value in node.operands[:2]]
        summed = ranks[0] - 1 - node.attrs.get("transA", 0), max(0, ranks[1] - 2) + node.attrs.get("transB", 0)
        folds = first.axis != summed[0] and second.axis != summed[1]
    return both if folds else None
