"""Turn Python values into ONNX tensors and attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxlint.model.dtypes import CODES
from onnxlint.model.infer.arithmetic import converted
from onnxlint.model.protos import pb
from onnxlint.model.tensors import Array

_Kind = pb.AttributeProto
_KINDS = ((int, "i", _Kind.INT, "ints", _Kind.INTS), (float, "f", _Kind.FLOAT, "floats", _Kind.FLOATS))


def make_tensor(name: str, array: Array, dtype: str) -> pb.TensorProto:
    with np.errstate(all="ignore"):
        data = _nibbles(array) if dtype == "int4" else converted(array, dtype)
    if dtype == "bfloat16":
        data = np.asarray(data.view(np.uint32) >> 16).astype(np.uint16)
    raw = data.astype(data.dtype.newbyteorder("<"), copy=False).tobytes()
    return pb.TensorProto(name=name, dims=array.shape, data_type=CODES[dtype], raw_data=raw)


def _nibbles(array: Array) -> Array:
    """Two elements in each byte, the first in its low half."""
    flat = np.pad(array.astype(np.int8).ravel().view(np.uint8) & 0xF, (0, array.size % 2))
    return np.asarray(flat[::2] | flat[1::2] << 4)


def make_attribute(name: str, value: Any) -> pb.AttributeProto:
    """From an int, float or str, or a list of one of them."""
    many = isinstance(value, list | tuple)
    items = list(value) if many else [value]
    for python_type, field, kind, list_field, list_kind in _KINDS:
        if all(isinstance(item, int | python_type) for item in items):
            fields: dict[str, Any] = {list_field: items} if many else {field: value}
            return _Kind(name=name, type=list_kind if many else kind, **fields)
    encoded = [item.encode() for item in items]
    return (
        _Kind(name=name, type=_Kind.STRINGS, strings=encoded)
        if many
        else _Kind(name=name, type=_Kind.STRING, s=encoded[0])
    )
