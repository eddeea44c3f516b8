"""When FP32 on Turing is only apparent, and which weights fit FP16."""

import numpy as np

from onnxlint.api import FLOAT16_MAX, Array, Node, NotFixableError, Value, kinds, walks

#: The builder folds a Cast across these. Here a no-op such as Identity stops it.
BETWEEN = kinds.SHUFFLES - kinds.RENAMES
#: From here up, a constant stands for "as large as possible" and may be clamped.
SENTINEL = 1e9


def half_source(value: Value) -> Value | None:
    """The FP16 value that this one is cast from."""
    cast = value.made_by(*kinds.CASTS)
    return cast.data if cast and cast.data.dtype == "float16" else None


def _cast_from_half(value: Value) -> bool:
    origin, passed = walks.upstream(value, BETWEEN, noops=False)
    return half_source(origin) is not None and all(map(walks.sole_reader, (origin, *(node.result for node in passed))))


def _cast_to_half(node: Node) -> bool:
    reader, _ = walks.downstream(node.result, BETWEEN, noops=False)
    return reader is not None and reader.op in kinds.CASTS and reader.result.dtype == "float16"


def absorbs_casts(node: Node, operands: list[Value]) -> bool:
    """Whether the builder folds Casts from and to FP16 into the node, and so runs it in FP16."""
    computed = [value for value in operands if value.tensor is None]
    distinct = 0 < len(computed) == len(set(computed))
    return distinct and all(map(_cast_from_half, computed)) and _cast_to_half(node)


def within_half_range(name: str, array: Array) -> Array:
    """`array` with its sentinels clamped. Refuses one with other values that FP16 can't hold."""
    size = np.abs(array)
    lost = size[(size > FLOAT16_MAX) & (size < SENTINEL)]
    if lost.size:
        raise NotFixableError(f"'{name}' holds {lost.max():g}, which is beyond the range of FP16")
    return np.where(np.isfinite(array), np.clip(array, -FLOAT16_MAX, FLOAT16_MAX), array)
