"""The constants of a cut-down model: quick to write for a trial build, or safe to share in a reproducer."""

import math
from pathlib import Path
from typing import Protocol

import numpy as np

from onnxlint.analysis import kinds
from onnxlint.model.dtypes import BITS, CODES, FLOATS, NUMPY
from onnxlint.model.elements import Value
from onnxlint.model.protos import pb
from onnxlint.model.tensors import Array, Tensor

SMALL_BYTES = 64 * 1024
MOST_BYTES = 2**31
_STRUCTURAL_ELEMENTS = 64
_ALIGNMENT = 64
# Operators whose inputs after the first are settings, not learned values.
_TAKES_SETTINGS = ("Resize", "Upsample", "OneHot")
# Positive, so that they serve as scales too, and exact in every float type.
_PATTERN = np.array([0.25, 0.5, 0.125, 0.75, 0.375, 1.0, 0.625], np.float32)


class TooLarge(Exception):
    """A tensor is too large to generate."""


class Weights(Protocol):
    def tensor(self, value: Value, source: "Tensor | Array") -> pb.TensorProto | None:
        """The data for a constant, from its stored or computed contents. None makes it a model input."""


def _encode(values: Array, dtype: str) -> bytes:
    if dtype == "bfloat16":
        return np.asarray(values.astype("<f4").view("<u4") >> 16, "<u2").tobytes()
    return values.astype(np.dtype(dtype).newbyteorder("<")).tobytes()


def can_encode(dtype: str | None) -> bool:
    return dtype in NUMPY or dtype == "bfloat16"


def _byte_count(dtype: str, shape: tuple[int, ...]) -> int:
    count = (math.prod(shape) * BITS.get(dtype, 8) + 7) // 8
    if not 0 <= count < MOST_BYTES:
        raise TooLarge
    return count


def _generate(dtype: str, byte_count: int) -> bytes:
    """Other types get zeros, which are valid as indices and as zero points."""
    unit = _encode(_PATTERN, dtype) if dtype in FLOATS else b"\0"
    return (unit * (byte_count // len(unit) + 1))[:byte_count]


def _proto(dtype: str, shape: tuple[int, ...], data: bytes | None) -> pb.TensorProto:
    return pb.TensorProto(data_type=CODES.get(dtype, 0), dims=shape, raw_data=data)


def _real(dtype: str, source: "Tensor | Array") -> pb.TensorProto:
    if not isinstance(source, Tensor):
        return _proto(dtype, source.shape, _encode(source, dtype))
    copy = pb.TensorProto()
    copy.CopyFrom(source.load())
    for field in ("doc_string", "metadata_props", "external_data"):
        copy.ClearField(field)
    return copy


class TrialWeights:
    """Small constants are real, since scales and shapes decide a build. Large ones don't, and are generated.

    The large tensors of one type all share one file, so a trial writes only the model's structure.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: dict[str, int] = {}
        self._offsets: dict[int, int] = {}

    def tensor(self, value: Value, source: "Tensor | Array") -> pb.TensorProto:
        dtype = (source.dtype if isinstance(source, Tensor) else value.dtype) or ""
        byte_count = _byte_count(dtype, source.shape)
        if byte_count <= SMALL_BYTES:
            return _real(dtype, source)
        location = f"{dtype}.weights"
        # TensorRT refuses two weights that start at one address and differ in length.
        offset = self._offsets.setdefault(byte_count, _ALIGNMENT * len(self._offsets))
        if self._written.get(location, 0) < offset + byte_count:
            self._written[location] = (self._folder / location).write_bytes(_generate(dtype, offset + byte_count))
        tensor = _proto(dtype, source.shape, None)
        tensor.data_location = pb.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)
        tensor.external_data.add(key="offset", value=str(offset))
        tensor.external_data.add(key="length", value=str(byte_count))
        return tensor


class SharedWeights:
    """Everything learned is generated. Only scalars, shapes, axes and such settings are real."""

    def __init__(self, *, large_as_inputs: bool) -> None:
        self._large_as_inputs = large_as_inputs

    def tensor(self, value: Value, source: "Tensor | Array") -> pb.TensorProto | None:
        dtype = (source.dtype if isinstance(source, Tensor) else value.dtype) or ""
        if _is_structural(value, dtype, source.size):
            return _real(dtype, source)
        if self._large_as_inputs and source.size * BITS.get(dtype, 8) > 8 * SMALL_BYTES:
            return None
        byte_count = _byte_count(dtype, source.shape)
        if can_encode(dtype) and any(value in node.inputs[1:] for node in value.used_by(*kinds.QDQ)):
            # The parser checks the signs of scales and zero points, and a sign gives nothing away.
            real = source.array() if isinstance(source, Tensor) else source
            if real is not None:
                return _proto(dtype, source.shape, _encode(np.sign(real), dtype))
        return _proto(dtype, source.shape, _generate(dtype, byte_count))


def _is_structural(value: Value, dtype: str, size: int) -> bool:
    if size <= 1:
        return True
    if size > _STRUCTURAL_ELEMENTS or value.used_by(*kinds.QDQ):
        return False
    is_setting = any(value in node.inputs[1:] for node in value.used_by(*_TAKES_SETTINGS))
    return dtype in ("int32", "int64", "bool") or value.is_shape_tensor or is_setting
