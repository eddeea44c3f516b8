"""Rewrites of an operator that TensorRT lacks into operators that it has."""

from __future__ import annotations

import math

import numpy as np

from onnxlint.api import FLOATS, Array, Edit, Fix, Graph, Node, by_definition

#: The standard defines these with nodes that TensorRT refuses too, or that draw random numbers.
NO_BETTER_SPELLED_OUT = ("Bernoulli", "DynamicQuantizeLinear", "LogCumSumExp", "Pack", "Unpack")
#: The identity kernel of a Col2Im has the square of this many elements.
MOST_BLOCK_ELEMENTS = 1024
#: Likewise for the kernel of an STFT.
LONGEST_FRAME = 4096


def equivalents(node: Node, graph: Graph) -> list[Fix]:
    parameters = [value.ints() for value in node.operands[1:]]
    if node.op in ("Expm1", "Log1p"):
        summary = "Write it as Exp and Sub" if node.op == "Expm1" else "Write it as Add and Log"
        return [Fix("unsafe", summary, lambda: _shifted_by_one(node), "This loses precision near zero.")]
    if node.op == "Col2Im" and node.data.dtype in FLOATS and len(parameters) == 2:
        image, block = parameters
        if image and block and math.prod(block) <= MOST_BLOCK_ELEMENTS:
            return [Fix("safe", "Replace it with a ConvTranspose", lambda: _as_conv_transpose(node, image, block))]
    if node.op == "STFT" and (window := _window(node)) is not None and len(window) <= LONGEST_FRAME:
        return [Fix("safe", "Replace it with a Conv", lambda: _as_conv(node, window))]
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


def _window(node: Node) -> Array | None:
    """That of an STFT of a real signal, if it and the step are constant."""
    step, window, length = (node.input(position) for position in (1, 2, 3))
    is_real = node.data.rank == 2 or (node.data.rank == 3 and node.data.info.dim(2) == 1)
    if not is_real or step is None or not step.ints():
        return None
    if window is not None:
        return window.array()
    size = int(length.scalar() or 0) if length else 0
    return np.ones(size) if 0 < size <= LONGEST_FRAME else None


def _as_conv(node: Node, window: Array) -> Edit:
    """Each frequency has two channels, whose kernels are its cosine and its negated sine under the window."""
    edit, length = Edit(node), len(window)
    bins = length // 2 + 1 if node.attrs.get("onesided", 1) else length
    angles = 2 * np.pi * np.outer(np.arange(bins), np.arange(length)) / length
    waves = np.stack([np.cos(angles), -np.sin(angles)], axis=1) * window
    kernel = edit.constant(waves.reshape(2 * bins, 1, length), node.data.dtype or "float32")
    signal = edit.reshape(node.data, [0, 1, edit.length(node.data, 1)])
    spectrum = edit.add("Conv", signal, kernel, kernel_shape=[length], strides=node.operands[1].ints())
    edit.reshape(edit.add("Transpose", spectrum, perm=[0, 2, 1]), [0, 0, bins, 2], into=node.result)
    return edit
