"""Elementwise arithmetic on small tensors, some of whose elements may be unknown."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from onnxlint.model import dims as d
from onnxlint.model.dims import Unknown
from onnxlint.model.dtypes import INTEGERS, NUMPY
from onnxlint.model.elements import Node
from onnxlint.model.infer.common import NotKnownError
from onnxlint.model.tensors import Array


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if not b.all():
        raise ZeroDivisionError
    return (a - np.fmod(a, b)) // b  # integer Div truncates


ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Div": _divide,
    "Equal": np.equal,
    "Erf": np.vectorize(math.erf, otypes=[float]),
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *operands: reduce(np.maximum, operands),
    "Min": lambda *operands: reduce(np.minimum, operands),
    "Mod": np.mod,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *operands: reduce(np.add, operands),
    "Tanh": np.tanh,
    "Where": np.where,
    "Xor": np.logical_xor,
}
_ARITY = {"Div": 2, "Erf": 1, "Relu": 1, "Where": 3}
_LOGICAL = frozenset({"And", "Not", "Or", "Where", "Xor"})
_EXACT: dict[str, Callable[..., Any]] = {"Add": d.add, "Mul": d.mul, "Sub": d.sub}
_KEEPS_SIGN = frozenset({"Add", "Ceil", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Round", "Sqrt"})


def converted(values: Any, dtype: str | None) -> Array:
    """Numbers as an array of `dtype`. BF16 is rounded, and held in float32."""
    if dtype == "bfloat16":
        bits = np.asarray(values).astype(np.float32).view(np.uint32)
        return np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000, np.uint32).view(np.float32)
    if dtype not in NUMPY:
        raise NotKnownError
    return np.asarray(values).astype(dtype, copy=False)


def each(function: Callable[..., Any], *operands: Array) -> Array:
    """Apply a Python function to each element, with broadcasting."""
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), dtype=object)


def elementwise(node: Node, operands: list[Array], dtypes: list[str | None], dtype: str | None) -> Any:
    op = node.op
    function = np.fmod if op == "Mod" and node.attrs.get("fmod") else ELEMENTWISE[op]
    if len(operands) != _ARITY.get(op, getattr(function, "nin", len(operands))) or not operands:
        raise NotKnownError
    if ("bool" in dtypes) != (op in _LOGICAL) and op != "Equal":
        raise NotKnownError
    if all(operand.dtype != object for operand in operands):
        return function(*operands)

    def element(*items: Any) -> Any:
        if not any(isinstance(item, Unknown) for item in items):
            return converted(function(*map(converted, items, dtypes)), dtype).item()
        if op == "Where" and not isinstance(items[0], Unknown):
            return items[1] if items[0] else items[2]
        if op == "Equal" and items[0] == items[1]:
            return True
        if op == "Equal" and any(
            isinstance(a, Unknown) and a.nonnegative and _below_zero(b) for a, b in (items, items[::-1])
        ):
            return False  # the exporters' test of a size against -1
        nonnegative = all(map(d.is_nonnegative, items))
        if dtype in INTEGERS and op in _EXACT:
            return _EXACT[op](*items)
        if dtype in INTEGERS and op == "Div" and nonnegative:
            return d.floordiv(*items)
        return d.derive(f"{op} {dtype}", *items, nonnegative=nonnegative and op in _KEEPS_SIGN)

    return each(element, *operands)


def _below_zero(item: Any) -> bool:
    return not isinstance(item, Unknown) and item < 0


def cast(operand: Array, source: str | None, dtype: str | None) -> Array:
    if operand.dtype != object:
        return operand
    keeps_value = source in INTEGERS and dtype in ("int32", "int64", "float32", "float64")

    def element(item: Any) -> Any:
        if not isinstance(item, Unknown):
            return converted(item, dtype).item()
        return item if keeps_value else d.derive(f"cast {dtype}", item, nonnegative=item.nonnegative)

    return each(element, operand)
