"""Fold a graph into a tree of modules, each small enough to lay out and to read."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from onnxlint.results.outline import Box

MOST_CHILDREN = 60
#: A smaller module isn't worth a click, so its nodes go to its parent.
FEWEST_NODES = 3
MOST_LOOSE_ENDS = 4
DEEPEST = 16


class Folder(NamedTuple):
    """A module, or one part of a long one. A child that is a number is a box."""

    title: str
    children: Sequence[Folder | int]


def fold(boxes: Sequence[Box]) -> Folder:
    inputs, nodes, outputs = (
        [number for number, box in enumerate(boxes) if box.role == role] for role in ("input", "node", "output")
    )
    inner = _folder(boxes, nodes, ())
    return Folder("", [*_ends("inputs", inputs), *inner.children, *_ends("outputs", outputs)])


def _ends(title: str, numbers: Sequence[int]) -> Sequence[Folder | int]:
    return numbers if len(numbers) <= MOST_LOOSE_ENDS else [Folder(title, _in_parts(numbers))]


def _folder(boxes: Sequence[Box], numbers: Sequence[int], path: tuple[str, ...]) -> Folder:
    """A module that holds nothing but one other is skipped."""
    groups: dict[str | int, list[int]] = {}
    for number in numbers:
        rest = boxes[number].module[len(path) : DEEPEST]
        groups.setdefault(rest[0] if rest else number, []).append(number)
    children: list[tuple[int, Folder | int]] = []
    for name, members in groups.items():
        if isinstance(name, str) and len(members) >= FEWEST_NODES:
            children.append((members[0], _folder(boxes, members, (*path, name))))
        else:
            children += zip(members, members, strict=True)
    ordered = [child for _, child in sorted(children, key=lambda pair: pair[0])]
    if len(ordered) == 1 and isinstance(ordered[0], Folder):
        return ordered[0]
    return Folder(".".join(path), _in_parts(ordered))


def _in_parts(children: Sequence[Folder | int]) -> Sequence[Folder | int]:
    while len(children) > MOST_CHILDREN:
        size = ceil(len(children) / ceil(len(children) / MOST_CHILDREN))
        starts = range(0, len(children), size)
        children = [Folder(f"part {n} of {len(starts)}", children[at : at + size]) for n, at in enumerate(starts, 1)]
    return children
