"""Rewrite unsigned or shifted 8-bit quantization as symmetric INT8."""

import numpy as np

from onnxlint.api import Context, Edit, Fix, Node, NotFixableError, Value, requantizing

SUMMARY = "Shift it to INT8 with a zero point of 0"


def symmetric_fixes(node: Node, ctx: Context) -> list[Fix]:
    """The exact one if there is one, and then those that round again."""
    exact = _exact_fixes(node)
    return [*exact, *requantizing(ctx, first=not exact)]


def _exact_fixes(node: Node) -> list[Fix]:
    quantize = node if node.op == "QuantizeLinear" else node.data.made_by("QuantizeLinear")
    if quantize is not None:
        pair = [quantize, *quantize.result.consumers]
        plain = all(other.op == "DequantizeLinear" and other.scope is quantize.scope for other in pair[1:])
        if plain and not quantize.result.leaves_scope and all(map(_is_centred, pair)):
            return [Fix("safe", SUMMARY, lambda: _signed_pair(pair))]
    elif node.data.tensor is not None and node.data.dtype in ("int8", "uint8") and not node.attrs.get("block_size"):
        return [Fix("safe", SUMMARY, lambda: _signed_weights(node))]
    return []


def _is_centred(node: Node) -> bool:
    zero = node.input(2)
    values = zero.array() if zero and zero.dtype == "uint8" else None
    return values is not None and bool((values == 128).all())


def _signed_pair(pair: list[Node]) -> Edit:
    edit = Edit(*pair)
    quantize, *readers = pair
    zeros = [edit.constant(np.zeros_like(edit.weights(node.operands[2]), np.int8), "int8") for node in pair]
    signed = edit.copy(quantize, [*quantize.inputs[:2], zeros[0]], output_dtype=None)
    for node, zero in zip(readers, zeros[1:], strict=True):
        edit.copy(node, [signed, node.input(1), zero], node.outputs)
    return edit


def _signed_weights(node: Node) -> Edit:
    edit = Edit(node)
    shifted = edit.weights(node.data).astype(np.int16)
    zero: Value | None = node.input(2)
    if zero is not None:
        offsets = edit.weights(zero)
        along_axis = [-1 if axis == node.attrs.get("axis", 1) % shifted.ndim else 1 for axis in range(shifted.ndim)]
        shifted -= offsets.reshape(along_axis if offsets.size > 1 else ())
    if shifted.size and not -128 <= shifted.min() <= shifted.max() <= 127:
        raise NotFixableError(f"'{node.data.name}' less its zero point doesn't fit in INT8")
    edit.copy(node, [edit.constant(shifted.astype(np.int8), "int8"), node.input(1)], node.outputs)
    return edit
