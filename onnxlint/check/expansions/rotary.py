"""RotaryEmbedding."""

from __future__ import annotations

from onnxlint.check.edit import Edit, Ref
from onnxlint.model.elements import Node


def rotary_embedding(edit: Edit, node: Node) -> None:
    x: Ref = node.data
    packed = node.data.rank == 3  # [batch, length, heads * size]; else [batch, heads, length, size]
    size = width = edit.length(x, 2 if packed else 3)
    if packed:
        size = edit.compute("Div", width, node.attrs["num_heads"])
        x = edit.reshape(x, [0, 0, node.attrs["num_heads"], size])
    turned = node.attrs.get("rotary_embedding_dim") or size
    half = edit.compute("Div", turned, 2)

    tables: list[Ref] = list(node.operands[1:3])
    if (positions := node.input(3)) is not None:
        tables = [edit.add("Gather", table, positions) for table in tables]
    cos, sin = (edit.along("Unsqueeze", table, [2 if packed else 1]) for table in tables)

    interleaved = node.attrs.get("interleaved")
    if interleaved:
        first, second = (edit.slice(x, 3, start, turned, 2) for start in (0, 1))
    else:
        first, second = edit.slice(x, 3, 0, half), edit.slice(x, 3, half, turned)
    parts = [
        edit.add("Sub", edit.add("Mul", first, cos), edit.add("Mul", second, sin)),
        edit.add("Add", edit.add("Mul", first, sin), edit.add("Mul", second, cos)),
    ]
    if interleaved:
        pairs = edit.add("Concat", *(edit.along("Unsqueeze", part, [4]) for part in parts), axis=4)
        parts = [edit.reshape(pairs, [0, 0, 0, turned])]
    if turned != size:
        parts.append(edit.slice(x, 3, turned))
    result = edit.add("Concat", *parts, into=None if packed else node.result, axis=3)
    if packed:
        edit.reshape(result, [0, 0, width], into=node.result)
