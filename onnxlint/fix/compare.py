"""Run two models on the same seeded inputs and compare their outputs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from onnxlint.check.edit import NotFixableError
from onnxlint.model.dtypes import FLOAT16_MAX
from onnxlint.model.graph import Graph
from onnxlint.model.infer.evaluation import Evaluation
from onnxlint.model.tensors import Array
from onnxlint.native.runnable import NARROW, Runnable
from onnxlint.native.runtime import Runtime, UncheckedError
from onnxlint.native.samples import sample_inputs

#: An element may differ by this share of its own size plus the output's largest. Other types must be equal.
#: FP16 and BF16 are compared in FP32, but a rewrite may store a computed constant in them, which rounds it.
TOLERANCE = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-3, "bfloat16": 8e-3}
#: The same for a rewrite that lowers precision. Also the share of integer outputs, such as labels, that may flip.
LOSSY_TOLERANCE = 1e-2
MOST_ELEMENTS = 2**28


class Comparison(NamedTuple):
    """The largest absolute difference in any output, and how it was found."""

    difference: float
    method: str


def compare(runtime: Runtime, before: Graph, after: Graph, at: Evaluation, lossy: bool) -> Comparison:
    """Raises `NotFixableError` if the outputs differ, and `UncheckedError` if `before` can't be run.

    `before` is always run without rounding. If `lossy`, `after` is rounded to FP16 wherever it has that type.
    """
    sizes = [at[value].volume for value in before.values if value.tensor is None]
    if any(isinstance(size, int) and size > MOST_ELEMENTS for size in sizes):
        raise UncheckedError(f"a tensor has over {MOST_ELEMENTS:,} elements")
    reference = Runnable(before, round_half=False)
    inputs = sample_inputs(before, at)
    try:
        expected, method = _run(runtime, reference, inputs)
    except UncheckedError:
        if all(array.dtype.kind == "f" for array in inputs):
            raise
        inputs = sample_inputs(before, at, zeros=True)
        expected, method = _run(runtime, reference, inputs)
    del reference
    floats = [array for array in expected if array.dtype.kind == "f" and array.size]
    if floats and not any(np.isfinite(array).any() for array in floats):
        raise UncheckedError("the original gives no finite value on the sample inputs")
    try:
        actual, _ = _run(runtime, Runnable(after, round_half=lossy), inputs)
    except UncheckedError as error:
        raise NotFixableError(f"the rewritten model doesn't run: {error}") from None

    narrow = [dtype for dtype in NARROW if any(value.dtype == dtype for value in (*before.values, *after.values))]
    slack = LOSSY_TOLERANCE if lossy else TOLERANCE[narrow[0]] if narrow else 0
    pairs = zip(before.outputs, expected, actual, strict=True)
    difference = max((_difference(value.name, a, b, slack, lossy) for value, a, b in pairs), default=0.0)
    if narrow:
        method += ", FP16 emulated" if lossy else ", on a copy widened to FP32"
    return Comparison(difference, method)


def _run(runtime: Runtime, runnable: Runnable, inputs: list[Array]) -> tuple[list[Array], str]:
    with runnable.session(runtime) as session:
        return session.run(runnable.feeds(inputs)), session.method


def _difference(name: str, expected: Array, actual: Array, slack: float, lossy: bool) -> float:
    if expected.shape != actual.shape:
        raise NotFixableError(f"'{name}' would have the shape {list(actual.shape)}, not {list(expected.shape)}")
    if expected.dtype.kind != "f":
        changed = float(np.mean(expected != actual)) if expected.size else 0.0
        if changed > (slack if lossy else 0):
            raise NotFixableError(f"{changed:.1%} of the elements of '{name}' would change")
        return 0.0
    with np.errstate(all="ignore"):
        size = np.abs(expected)
        same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
        gap = np.where(same, 0, np.abs(expected - actual))
        # A mask's huge values must not excuse errors in the ordinary ones.
        scale = np.max(size, initial=0, where=size <= FLOAT16_MAX)
        allowed = max(slack, TOLERANCE.get(expected.dtype.name, 0)) * (np.where(np.isfinite(size), size, 0) + scale)
    largest = float(np.max(gap, initial=0))
    if not (gap <= allowed).all():
        raise NotFixableError(f"'{name}' would differ by {largest:.3g}, in values of up to {scale:.3g}")
    return largest
