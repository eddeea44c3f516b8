"""Attention masks: values that are huge on purpose, to silence a Softmax."""

from __future__ import annotations

import math
from typing import NamedTuple

from onnxlint.analysis.masks import CARRIERS, stored_data
from onnxlint.analysis.precision.operators import PRODUCTS, floats
from onnxlint.analysis.precision.ranges import NEAR_LIMIT, Ranges
from onnxlint.model.elements import Value
from onnxlint.model.graph import Graph


class Mask(NamedTuple):
    """finite: it is made from a finite number, such as -1e9. applied: the scores are already added to it."""

    finite: bool
    applied: bool = False


def attention_masks(graph: Graph, ranges: Ranges) -> dict[Value, Mask]:
    """Each value on a way from a huge constant or a mask input to a Softmax."""
    feeding = {node.data for node in graph.nodes_of("LogSoftmax", "Softmax")}
    feeding.update(given for node in graph.nodes_of("Attention") if (given := node.input(3)))
    for node in reversed(graph.nodes):
        if node.op in CARRIERS and not feeding.isdisjoint(node.results):
            feeding.update(floats(node.operands))
    masks = {value: mask for value in feeding if (mask := _source(value, ranges))}
    scores = {value for value in feeding if value.made_by(*PRODUCTS)}
    for node in graph.nodes:
        if node.op not in CARRIERS or feeding.isdisjoint(node.results):
            continue
        scored = not scores.isdisjoint(node.operands)
        if scored:
            scores.update(node.results)
        carried = [masks[value] for value in node.operands if value in masks]
        scales_scores = node.op == "Mul" and scored and not any(mask.applied for mask in carried)
        if carried and not scales_scores:
            masks.update(dict.fromkeys(node.results, Mask(any(mask.finite for mask in carried), scored)))
    return masks


def _source(value: Value, ranges: Ranges) -> Mask | None:
    stored = stored_data(value) is not None
    known = ranges[value] if stored or value.producer is None else None
    if known is None or known.peak <= NEAR_LIMIT or not (stored or known.high <= 0):
        return None
    return Mask(math.isfinite(known.peak))
