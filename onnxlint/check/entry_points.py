"""Read entry points without `importlib.metadata`, whose import is a tenth of a small model's lint."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path


def entry_modules(group: str) -> list[str]:
    """The modules that installed packages register in a group. Archives and other finders are left to the library."""
    is_packed = any(entry.endswith(".egg") or os.path.isfile(entry) for entry in map(str, sys.path))
    if is_packed or any(hasattr(finder, "find_distributions") for finder in sys.meta_path if finder is not PathFinder):
        from importlib.metadata import entry_points

        return [entry.module for entry in entry_points(group=group)]
    modules: list[str] = []
    for folder in _metadata_folders():
        with suppress(OSError):
            modules += _listed(group, (folder / "entry_points.txt").read_text("utf-8", "replace"))
    return modules


def _metadata_folders() -> list[Path]:
    """Of a package that is installed twice, the first on the path."""
    found: dict[str, Path] = {}
    for entry in sys.path:
        with suppress(OSError):
            for name in os.listdir(entry or "."):
                if name.lower().endswith((".dist-info", ".egg-info")):
                    package = re.sub(r"[_.]+", "_", name.lower().rpartition(".")[0].partition("-")[0])
                    found.setdefault(package, Path(entry, name))
    return list(found.values())


def _listed(group: str, text: str) -> Iterator[str]:
    section = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            section = line.strip("[]")
        elif section == group and (entry := re.match(r"[^#=][^=]*=\s*([\w.]+)", line)):
            yield entry[1]
