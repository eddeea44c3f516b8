"""Seeded inputs on which two models are compared."""

from __future__ import annotations

import numpy as np

from onnxlint.model.dims import static
from onnxlint.model.dtypes import FLOATS, NUMPY
from onnxlint.model.elements import Value
from onnxlint.model.graph import Graph
from onnxlint.model.infer.arithmetic import converted
from onnxlint.model.infer.evaluation import Evaluation
from onnxlint.model.tensors import Array
from onnxlint.native.runtime import UncheckedError

#: Lengths to try for a dynamic first axis, and for the other dynamic axes.
_GUESSES = ((2, 32), (3, 64), (2, 8), (1, 224), (1, 256), (2, 4), (1, 16), (3, 3), (1, 1))
_KEEPS_VALUES = ("Cast", "Expand", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze")


def sample_sizes(graph: Graph) -> list[Evaluation]:
    """One or two sets of input shapes that the model accepts: the profile's opt and min, or guesses."""
    if all(static(value.shape) is not None for value in graph.inputs):
        return [graph.declared]
    found: dict[object, Evaluation] = {}
    for first, other in _GUESSES:
        given = graph.profile.min if found else graph.profile.opt
        bound = graph.evaluate(given)
        shapes = _guessed(graph, bound, first, other)
        at = bound if shapes == given else graph.evaluate(shapes)
        if not any(node.live and node.scope is graph.main for node in at.conflicts):
            found.setdefault(tuple(shapes.values()), at)
        if len(found) == 2:
            break
    return list(found.values())


def _guessed(graph: Graph, bound: Evaluation, first: int, other: int) -> dict[str, tuple[int, ...]]:
    sizes: dict[object, int] = {}
    return {
        value.name: tuple(
            dim if isinstance(dim, int) else sizes.setdefault(dim, other if axis else first)
            for axis, dim in enumerate(shape)
        )
        for value in graph.inputs
        if (shape := bound[value].shape) is not None
    }


def sample_inputs(graph: Graph, at: Evaluation, zeros: bool = False) -> list[Array]:
    """One array for each input. With `zeros`, integers are 0, which is a valid index into anything."""
    random = np.random.default_rng(0)
    arrays = []
    for value in graph.inputs:
        shape, dtype = static(at[value].shape), value.dtype
        if shape is None or dtype not in NUMPY | FLOATS:
            raise UncheckedError(f"no sample can be made for the input '{value.name}'")
        if dtype in FLOATS and not _is_mask(value):
            values: Array = random.standard_normal(shape, np.float32)
        elif dtype in ("int8", "uint8"):
            values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
        elif zeros:
            values = np.zeros(shape)
        elif choices := _choices(value):
            values = random.integers(0, choices, shape)
        else:  # masks, flags and counts: mostly 1, and no row is all 0
            values = np.array(random.random(shape) < 0.8)
            values[(..., slice(0, 1)) if shape else ()] = True
        arrays.append(converted(values, dtype))
    return arrays


def _readers(value: Value) -> list[Value]:
    """`value`, and what it becomes in a few steps that keep its elements."""
    found = [value]
    for current in found:
        if len(found) < 32:
            found += [node.result for node in current.used_by(*_KEEPS_VALUES) if node.data is current]
    return found


def _is_mask(value: Value) -> bool:
    """Whether it is used as in `1 - keep`."""
    return any(node.data.scalar() == 1 for form in _readers(value) for node in form.used_by("Sub"))


def _choices(value: Value) -> int | None:
    """The length of the table that it indexes, as token ids do."""
    gathers = [node for form in _readers(value) for node in form.used_by("Gather") if node.input(1) is form]
    lengths = static(node.data.info.dim(node.attrs.get("axis", 0)) for node in gathers)
    return min(lengths) if lengths else None
