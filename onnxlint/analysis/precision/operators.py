"""The operators that do nearly all of a model's work."""

from __future__ import annotations

from collections.abc import Iterable

from onnxlint.analysis import kinds
from onnxlint.model.dtypes import FLOATS
from onnxlint.model.elements import Value

#: Scaling either of the first two inputs scales the product by as much.
BILINEAR = kinds.CONVS | kinds.GEMMS
PRODUCTS = BILINEAR | kinds.RECURRENT | {"Attention"}


def floats(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if value.dtype in FLOATS]
