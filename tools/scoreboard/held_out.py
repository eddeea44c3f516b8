"""Keep the generated models that rules were tuned on out of a score.

Every seed draws from the same conformance models, so a new seed alone repeats many of them.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

import onnx

from tools.scoreboard import conformance, misfits, mutations, variations
from tools.scoreboard.cases import Case

#: By corpus, the seeds that rules were tuned on, each with its count.
TUNED_ON = {
    "variations": {1: 1500, 2: 1500, 3: 1500},
    "mutations": {1: 1500, 71: 3000},
    "misfits": {1: 0},
}


def generated(corpus: str, seed: int, count: int) -> list[Case]:
    """A tuning seed's cases; of any other seed, one of each model that no tuning seed has."""
    cases = _generate(corpus, seed, count)
    if seed in TUNED_ON[corpus]:
        return cases
    tuning = [case for pair in TUNED_ON[corpus].items() for case in _generate(corpus, *pair)]
    if corpus == "mutations":  # both change ranks and sizes
        tuning += [case for seed in TUNED_ON["misfits"] for case in misfits.cases(seed)]
    return unseen(cases, [*conformance.cases(), *tuning])


def _generate(corpus: str, seed: int, count: int) -> list[Case]:
    if corpus == "misfits":
        return misfits.cases(seed)
    return variations.cases(seed, count) if corpus == "variations" else mutations.cases(seed, count)


def unseen(cases: Iterable[Case], tuning: Iterable[Case]) -> list[Case]:
    seen = {fingerprint(case.load()) for case in tuning}
    distinct = {fingerprint(case.load()): case for case in cases}
    return [case for key, case in distinct.items() if key not in seen]


def fingerprint(model: onnx.ModelProto) -> bytes:
    """The same for models that differ only in names, declared outputs or the values of FP32 weights."""
    graph = model.graph
    numbers = {"": 0}

    def number(name: str) -> int:
        return numbers.setdefault(name, len(numbers))

    parts: list[object] = [(entry.domain, entry.version) for entry in model.opset_import]
    for node in graph.node:
        attributes = sorted(attribute.SerializeToString() for attribute in node.attribute)
        parts.append((node.domain, node.op_type, [*map(number, node.input)], [*map(number, node.output)], attributes))
    parts += sorted((number(value.name), value.type.SerializeToString()) for value in graph.input)
    parts += sorted((number(tensor.name), _stored(tensor)) for tensor in graph.initializer)
    parts += [function.SerializeToString() for function in model.functions]
    return hashlib.sha256(repr(parts).encode()).digest()


def _stored(tensor: onnx.TensorProto) -> str:
    values = None if tensor.data_type == onnx.TensorProto.FLOAT else onnx.numpy_helper.to_array(tensor).tolist()
    return repr((tensor.data_type, tensor.dims[:], values))
