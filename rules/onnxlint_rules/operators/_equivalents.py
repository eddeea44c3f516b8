"""Rewrites of an operator that TensorRT lacks into operators that it has."""

import math

import numpy as np

from onnxlint.api import FLOATS, Edit, Fix, Graph, Node, by_definition

#: The standard defines these with nodes that TensorRT refuses too, or that draw random numbers.
NO_BETTER_SPELLED_OUT = ("Bernoulli", "DynamicQuantizeLinear", "LogCumSumExp", "Pack", "Unpack")
#: The identity kernel of a Col2Im has the square of this many elements.
MOST_BLOCK_ELEMENTS = 1024


def equivalents(node: Node, graph: Graph) -> list[Fix]:
    parameters = [value.ints() for value in node.operands[1:]]
    if node.op in ("Expm1", "Log1p"):
        summary = "Write it as Exp and Sub" if node.op == "Expm1" else "Write it as Add and Log"
        return [Fix("unsafe", summary, lambda: _shifted_by_one(node), "This loses precision near zero.")]
    if node.op == "Col2Im" and node.data.dtype in FLOATS and len(parameters) == 2:
        image, block = parameters
        if image and block and math.prod(block) <= MOST_BLOCK_ELEMENTS:
            return [Fix("safe", "Replace it with a ConvTranspose", lambda: _as_conv_transpose(node, image, block))]
    if node.op in NO_BETTER_SPELLED_OUT or (node.op == "AffineGrid" and None in parameters):
        return []
    return by_definition(node, graph)


def _shifted_by_one(node: Node) -> Edit:
    edit = Edit(node)
    one = edit.constant(1, node.data.dtype or "float32")
    if node.op == "Expm1":
        edit.add("Sub", edit.add("Exp", node.data), one, into=node.result)
    else:
        edit.add("Log", edit.add("Add", node.data, one), into=node.result)
    return edit


def _as_conv_transpose(node: Node, image: list[int], block: list[int]) -> Edit:
    """Each position in a block is a channel, and its kernel has a single 1 at that position."""
    edit, rank, size = Edit(node), len(block), math.prod(block)
    strides, dilations = (node.attrs.get(name, [1] * rank) for name in ("strides", "dilations"))
    pads = node.attrs.get("pads", [0] * 2 * rank)
    spans = [image[i] + pads[i] + pads[rank + i] - dilations[i] * (block[i] - 1) - 1 for i in range(rank)]
    steps, rests = zip(*map(divmod, spans, strides), strict=True)
    blocks = edit.reshape(node.data, [-1, size, *(count + 1 for count in steps)])
    kernel = edit.constant(np.eye(size).reshape(size, 1, *block), node.data.dtype or "float32")
    summed = edit.add(
        "ConvTranspose", blocks, kernel, strides=strides, dilations=dilations, pads=pads, output_padding=list(rests)
    )
    edit.reshape(summed, [-1, edit.compute("Div", edit.length(node.data, 1), size), *image], into=node.result)
    return edit
