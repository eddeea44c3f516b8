"""Everything that decides what is done with one model, once flags and settings are merged."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from onnxlint.config.builder import ConfirmOptions
from onnxlint.model.profile import Profile


@dataclass(frozen=True)
class Options:
    targets: tuple[str, ...] = ()
    profile: Profile = field(default_factory=Profile)
    precision: tuple[str, ...] = ()
    memory_limit: int | None = None
    plugins: tuple[str, ...] = ()
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    show_fusion: bool = False
    confirm: bool = False
    builder: ConfirmOptions = field(default_factory=ConfirmOptions)
    from_log: Path | None = None
    fix: bool = False
    unsafe_fixes: bool = False
    in_place: bool = False
    diff: bool = False
    sarif_fixes: bool = False
