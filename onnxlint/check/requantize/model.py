"""Requantize every scope of a model."""

from __future__ import annotations

from onnxlint.analysis import kinds
from onnxlint.check.edit import Edit, NotFixableError
from onnxlint.check.requantize import Form, dynamic, static
from onnxlint.check.requantize.weights import BLOCK_OPSET, PER_AXIS_OPSET, Support, is_int4
from onnxlint.check.requantize.writer import Writer
from onnxlint.model.elements import Node, Scope
from onnxlint.model.graph import Graph

#: From opset 13 to 21 these change their meaning. The reductions and Split only change their spelling.
_REDEFINED = ("DFT", "GridSample", "GroupNormalization", "RoiAlign")


def rewritten(graph: Graph, form: Form, support: Support) -> Edit:
    pairs = not form.activations or any(map(static.needs_rewriting, graph.nodes))
    if not form.weights:
        support = Support()
    elif form.activations and (pairs or "QuantizeLinear" in graph.ops):
        support = support._replace(int8=True)
    edit = Edit(graph.main.nodes[0])
    edit.new_opset = BLOCK_OPSET if _is_worth_raising(graph, support) else None
    for scope in dict.fromkeys(node.scope for node in graph.nodes):
        part = _part(scope, Writer(scope, form, support, edit.new_opset or graph.opset), pairs, graph)
        if part.added:
            edit.parts.append(part)
    if not edit.parts:
        raise NotFixableError("none of its quantized tensors has a rewrite")
    edit.equal_locally, edit.requantizes = False, True
    return edit


def _part(scope: Scope, writer: Writer, pairs: bool, graph: Graph) -> Edit:
    calibrated = static.Static(writer, pairs)
    for node in scope.nodes:
        if node.op_type in dynamic.REWRITES:
            writer.start(node)
            dynamic.REWRITES[node.op_type](writer, node)
        else:
            calibrated.visit(node)
            if writer.edit.opset > graph.opset:
                _respell(writer, node)
    return writer.finished()


def _is_worth_raising(graph: Graph, support: Support) -> bool:
    """Whether the model can have the opset of blocks, and has weights that need it."""
    if not (support.int4 and PER_AXIS_OPSET <= graph.opset < BLOCK_OPSET) or graph.nodes_of(*_REDEFINED):
        return False
    if any(node.op == "Split" and node.data.dtype in ("int8", "uint8") for node in graph.nodes):
        return False
    return any(is_int4(dynamic.blocks(node), support) for node in graph.nodes if node.op_type == "MatMulNBits")


def _respell(writer: Writer, node: Node) -> None:
    if node.op in kinds.REDUCES and "axes" in node.attrs:
        writer.start(node)
        writer.edit.copy(node, [node.data, writer.edit.constant(node.attrs["axes"])], node.outputs, axes=None)
    elif node.op == "Split" and node.input(1) is None:
        writer.start(node)
        writer.edit.copy(node, outputs=node.outputs, num_outputs=len(node.outputs))
