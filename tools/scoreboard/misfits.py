"""Every operator with one operand, or one list attribute, of a rank or a size that doesn't fit the rest.

Many of these are not valid ONNX, and the builder takes some of them all the same.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnxlint.targets import operators
from tools.scoreboard import conformance
from tools.scoreboard.cases import Case, Sample, stored

PLAIN_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64, onnx.TensorProto.BOOL)
RESHAPES: dict[str, Callable[[list[int]], list[int]]] = {
    "scalar": lambda shape: [],
    "single": lambda shape: [1],
    "drop_first": lambda shape: shape[1:],
    "add_first": lambda shape: [1, *shape],
    "add_last": lambda shape: [*shape, 2],
    "grow_first": lambda shape: [size + 1 for size in shape[:1]] + shape[1:],
    "grow_last": lambda shape: shape[:-1] + [size + 1 for size in shape[-1:]],
    "shrink_last": lambda shape: shape[:-1] + [max(1, size - 1) for size in shape[-1:]],
}


def cases(seed: int) -> list[Case]:
    return stored(f"misfits-{seed}", [__file__, conformance.__file__], lambda: _generate(random.Random(seed)))


def _generate(rng: random.Random) -> Iterator[Sample]:
    """Start from one conformance model for each operator and each choice of its inputs."""
    forms = defaultdict(list)
    for case in conformance.cases():
        graph = case.load().graph
        values = (*graph.input, *graph.output)
        if len(graph.node) == 1 and all(value.type.tensor_type.elem_type in PLAIN_TYPES for value in values):
            forms[graph.node[0].op_type, tuple(map(bool, graph.node[0].input)), bool(graph.initializer)].append(case)
    for form in sorted(forms):
        case = rng.choice(forms[form])
        if not any(releases.product == "rtx" for releases in operators.availability(form[0])):
            continue  # it is refused whatever its operands are
        model = case.load()
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        seen = {model.SerializeToString()}
        for label, changed in (*_with_operands_changed(model), *_with_lists_changed(model)):
            if (content := changed.SerializeToString()) not in seen:
                seen.add(content)
                yield Sample(f"{case.name}+{label}", changed)


def _copy(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.ModelProto.FromString(model.SerializeToString())


def _with_operands_changed(model: onnx.ModelProto) -> Iterator[tuple[str, onnx.ModelProto]]:
    for position, name in enumerate(model.graph.node[0].input):
        for label, reshape in RESHAPES.items():
            changed = _copy(model)
            for tensor in changed.graph.initializer:
                if tensor.name == name:
                    values = np.resize(numpy_helper.to_array(tensor), reshape(list(tensor.dims)))
                    tensor.CopyFrom(numpy_helper.from_array(values, name))
            for value in changed.graph.input:
                if value.name == name:
                    declared = value.type.tensor_type
                    shape = reshape([dim.dim_value for dim in declared.shape.dim])
                    value.type.CopyFrom(helper.make_tensor_type_proto(declared.elem_type, shape))
            yield f"{position}_{label}", changed


def _with_lists_changed(model: onnx.ModelProto) -> Iterator[tuple[str, onnx.ModelProto]]:
    for position, attribute in enumerate(model.graph.node[0].attribute):
        if attribute.ints:
            for label, items in (("shorter", attribute.ints[:-1]), ("longer", [*attribute.ints, attribute.ints[-1]])):
                changed = _copy(model)
                changed.graph.node[0].attribute[position].ints[:] = items
                yield f"{attribute.name}_{label}", changed
