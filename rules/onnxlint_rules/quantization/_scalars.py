"""Rewrite the quantization of a scalar, which TensorRT doesn't take."""

import numpy as np

from onnxlint.api import Edit, Fix, Node, walks

SUMMARY = "Store the scalar as a float, or give it one dimension"


def scalar_fixes(node: Node) -> list[Fix]:
    quantize = node if node.op == "QuantizeLinear" else node.data.made_by("QuantizeLinear")
    if quantize is None:
        is_stored = all(walks.origin(value).tensor for value in node.operands)
        return [Fix("safe", SUMMARY, lambda: _stored(node) if is_stored else _with_dimension(None, [node]))]
    readers = list(dict.fromkeys(quantize.result.consumers))
    is_pair = all(other.op == "DequantizeLinear" and other.scope is quantize.scope for other in readers)
    if readers and is_pair and not quantize.result.leaves_scope:
        return [Fix("safe", SUMMARY, lambda: _with_dimension(quantize, readers))]
    return []


def _stored(node: Node) -> Edit:
    edit = Edit(node)
    data, scale, *zero = (edit.weights(walks.origin(value)).astype(np.float32).reshape(()) for value in node.operands)
    edit.constant((data - sum(zero)) * scale, node.result.dtype or "float32", into=node.result)
    return edit


def _with_dimension(quantize: Node | None, readers: list[Node]) -> Edit:
    edit = Edit(*([quantize] if quantize else []), *readers)
    vector = edit.reshape((quantize or readers[0]).data, [1])
    if quantize:
        vector = edit.copy(quantize, [vector, *quantize.inputs[1:]], axis=None)
    for node in readers:
        edit.reshape(edit.copy(node, [vector, *node.inputs[1:]], axis=None), [], into=node.result)
    return edit
