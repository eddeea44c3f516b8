"""Find the models under the paths that the user gave."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from onnxlint.errors import UsageError

_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_FIXED = ".fixed.onnx"
_SKIPPED_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages"})


def find_models(paths: Sequence[Path], problems: list[str], *, required: bool = True) -> list[Path]:
    """Each file that is named, and the .onnx files in each folder. Unreadable folders go in `problems`."""
    found: dict[str, Path] = {}
    for path in paths:
        for model in _walk(path, problems) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.abspath(model), model)
    if required and not found and not problems:
        where = ", ".join("the current folder" if path == Path() else str(path) for path in paths)
        raise UsageError(f"no .onnx files in {where} (hidden folders and virtual environments are skipped)")
    return list(found.values())


def fixed_path(path: Path) -> Path:
    """Where --fix writes a model."""
    return path.with_name(f"{path.stem if path.suffix.lower() == '.onnx' else path.name}{_FIXED}")


def unfixed_path(path: Path) -> Path:
    """The model that --fix would have made this file from; for other files, the file itself."""
    return path.with_name(f"{path.name.removesuffix(_FIXED)}.onnx") if path.name.endswith(_FIXED) else path


def _walk(root: Path, problems: list[str]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        problems.append(f"{error.filename}: can't read the folder: {error.strerror}; check its permissions")

    visited = {os.path.realpath(root)}
    for folder, subfolders, files in os.walk(root, onerror=unreadable, followlinks=True):
        yield from (Path(folder, name) for name in sorted(files) if _is_model(name))
        wanted = []
        for name in sorted(subfolders, key=lambda name: (os.path.islink(os.path.join(folder, name)), name)):
            real = os.path.realpath(os.path.join(folder, name))
            above_root = Path(os.path.realpath(root)).is_relative_to(real)
            if real not in visited and not above_root and not _is_skipped(name, real):
                visited.add(real)
                wanted.append(name)
        subfolders[:] = wanted


def _is_model(name: str) -> bool:
    return name.lower().endswith(".onnx") and not name.startswith("._")  # macOS keeps attributes in ._NAME


def _is_skipped(name: str, path: str) -> bool:
    if name.startswith(".") or name in _SKIPPED_FOLDERS:
        return True
    return any(os.path.exists(os.path.join(path, marker)) for marker in _ENVIRONMENT_MARKERS)
