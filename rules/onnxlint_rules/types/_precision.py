"""When FP32 on Turing is only apparent, and how to make it FP16."""

from collections.abc import Collection, Iterable

import numpy as np

from onnxlint.api import FLOAT16_MAX, WIDE_TYPES, Array, Edit, Node, NotFixableError, Ref, Value, kinds, walks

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


def in_half(nodes: Iterable[Node], masks: Collection[Value] = ()) -> Edit:
    """Run these nodes in FP16, with Casts only where a value enters or leaves them. `masks` are clamped."""
    ordered = sorted(nodes, key=lambda node: node.index)
    inside = set(ordered)
    edit = Edit(*ordered)
    half: dict[Value, Ref] = {}
    for node in ordered:
        for value in node.operands:
            if value.dtype in WIDE_TYPES and value not in half:
                half[value] = _narrowed(edit, value, value in masks)
        wide = [value for value in node.results if value.dtype in WIDE_TYPES]
        half.update((value, edit.fresh()) for value in wide)
        inputs, outputs = ([v and half.get(v, v) for v in values] for values in (node.inputs, node.outputs))
        edit.copy(node, inputs, outputs)
        for value in wide:
            if value.leaves_scope or not inside.issuperset(value.consumers):
                edit.cast(half[value], value.dtype or "float32", into=value)
    return edit


def _narrowed(edit: Edit, value: Value, is_mask: bool) -> Ref:
    if value.tensor is not None:
        return edit.constant(within_half_range(value.name, edit.weights(value)), "float16")
    if is_mask:  # half the range, so that adding a score can't overflow
        return edit.cast(edit.add("Max", value, edit.constant(-FLOAT16_MAX / 2, value.dtype or "float32")), "float16")
    return edit.cast(value, "float16")
