"""Name a set of targets in few words."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from onnxlint.targets.releases import PRODUCT_NAMES

_MOST_IN_FULL = 2


def named(targets: Collection[str], checked: Sequence[str]) -> str:
    """Such as "all TensorRT 11.4", among the targets that were `checked`."""
    if len(targets) <= _MOST_IN_FULL:
        return ", ".join(targets)
    if set(targets) == set(checked):
        return "every target"
    by_software: dict[str, list[str]] = {}
    for target in checked:
        by_software.setdefault(target.partition("@")[2], []).append(target)
    groups = (_group(software, alike, targets) for software, alike in by_software.items())
    return "; ".join(filter(None, groups))


def _group(software: str, alike: Sequence[str], targets: Collection[str]) -> str:
    chosen, others = ([each for each in alike if (each in targets) == wanted] for wanted in (True, False))
    if len(chosen) < 2:
        return "".join(chosen)
    product, _, release = software.partition("-")
    words = f"{PRODUCT_NAMES[product]} {release}"
    if 2 * len(others) < len(chosen):
        return f"all {words}{' but ' * bool(others)}{_architectures(others)}"
    return f"{words} for {_architectures(chosen)}"


def _architectures(targets: Sequence[str]) -> str:
    return ", ".join(each.partition("@")[0] for each in targets)
