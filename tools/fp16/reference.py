"""The judge: onnx.reference, which computes each node in the type that the model gives it."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_conv import Conv
from onnx.reference.ops.op_gemm import Gemm_7
from onnx.reference.ops.op_matmul import MatMul


class Outcome(NamedTuple):
    """share: of the multiplications in Conv, Gemm and MatMul, those in 16 bits.

    first_overflow: if watched for, the first node that makes an infinity or NaN of finite inputs that are no mask.
    """

    outputs: list[Any]
    share: float
    first_overflow: str | None


def _summing_in_fp32(name: str, base: Any, work: Counter[int]) -> Any:
    """NumPy sums an FP16 product in FP32 too, and rounds once. It only takes a hundred times as long."""

    def run(self: Any, *inputs: Any, **attrs: Any) -> tuple[Any]:
        data, weights = inputs[:2]
        (result,) = base._run(self, *(x if x is None else x.astype(np.float32) for x in inputs), **attrs)
        depth = weights[0].size if name == "Conv" else data.shape[0 if attrs.get("transA") else -1]
        work[data.dtype.itemsize] += result.size * depth
        return (result.astype(data.dtype),)

    return type(name, (base,), {"_run": run, "op_domain": ""})


def evaluate(path: Path, sample: Path, watch: bool = False) -> Outcome:
    model = onnx.load(path)
    work: Counter[int] = Counter()
    bases = {"Conv": Conv, "Gemm": Gemm_7, "MatMul": MatMul}
    products = [_summing_in_fp32(name, base, work) for name, base in bases.items()]
    types = {e.name: onnx.helper.tensor_dtype_to_np_dtype(e.type.tensor_type.elem_type) for e in model.graph.input}
    feeds = {name: array.astype(types[name]) for name, array in np.load(sample).items()}
    with np.errstate(all="ignore"):
        values: Any = ReferenceEvaluator(model, new_ops=products).run(None, feeds, intermediate=True)
    first = next((node.name for node in model.graph.node if watch and _overflows(node, values)), None)
    return Outcome([values[entry.name] for entry in model.graph.output], work[2] / (work.total() or 1), first)


def _overflows(node: onnx.NodeProto, values: dict[str, Any]) -> bool:
    result = np.asarray(values[node.output[0]])
    if result.dtype != np.float16 or node.op_type in ("Constant", "ConstantOfShape") or np.isfinite(result).all():
        return False
    inputs = [np.asarray(values[name]) for name in node.input if name]
    masked = node.op_type == "Add" and any(array.min() == np.finfo(np.float16).min for array in inputs)
    return not masked and all(np.isfinite(array).all() for array in inputs)
