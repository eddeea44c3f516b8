"""`onnxlint.lint()`: the command's flags as a function."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, runtime_checkable

from onnxlint.config.builder import ConfirmOptions
from onnxlint.config.choices import FAIL_ON, Choices, memory_size, one_of, precisions, rule_ids, words
from onnxlint.config.files import SettingsFinder
from onnxlint.config.options import Options
from onnxlint.errors import UsageError
from onnxlint.model.profile import Profile, ShapeSpec
from onnxlint.pipeline.run import Report, Run

StrPath = str | os.PathLike[str]
Words = str | Iterable[str]


@runtime_checkable
class Serializable(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


def lint(
    paths: StrPath | Iterable[StrPath] | Serializable | bytes = ".",
    targets: Words = (),
    *,
    shapes: ShapeSpec = None,
    min_shapes: ShapeSpec = None,
    opt_shapes: ShapeSpec = None,
    max_shapes: ShapeSpec = None,
    precision: Words = (),
    memory_limit: int | str | None = None,
    plugins: Words = (),
    select: Words | None = None,
    ignore: Words = (),
    fail_on: str | None = None,
    config: StrPath | None = None,
    isolated: bool = False,
    force_exclude: bool = False,
    baseline: StrPath | None = None,
    update_baseline: bool = False,
    show_fusion: bool = False,
    confirm: bool = False,
    builder: ConfirmOptions | None = None,
    from_log: StrPath | None = None,
    fix: bool = False,
    unsafe_fixes: bool = False,
    in_place: bool = False,
    diff: bool = False,
    sarif_fixes: bool = False,
) -> Report:
    """Check ONNX files, folders, or one model in memory. The arguments are the command's flags.

    memory_limit: bytes, or a size such as "4GiB".
    sarif_fixes: work out the byte patches that a SARIF report can carry. This runs ONNX Runtime.

    Raises `UsageError` for a wrong argument or setting. A file that can't be read is reported, not raised.
    """
    specs = (targets,) if isinstance(targets, str) else tuple(targets)
    flags = Choices(
        targets=specs or None,
        profile=Profile.parse(shapes, min_shapes, opt_shapes, max_shapes) or None,
        precision=precisions(precision) if precision else None,
        memory_limit=memory_size(memory_limit) if isinstance(memory_limit, str) else memory_limit,
        plugins=words(plugins) or None,
        select=None if select is None else rule_ids(select),
        ignore=rule_ids(ignore),
        fail_on=None if fail_on is None else one_of(fail_on, FAIL_ON, "--fail-on level"),
    )
    actions = Options(
        show_fusion=show_fusion,
        confirm=confirm,
        builder=builder or ConfirmOptions(),
        from_log=_path(from_log),
        fix=fix or in_place or diff,
        unsafe_fixes=unsafe_fixes,
        in_place=in_place,
        diff=diff,
        sarif_fixes=sarif_fixes,
    )
    with ExitStack() as stack:
        run = Run(SettingsFinder(_path(config), isolated), flags, actions, stack, _path(baseline), update_baseline)
        if isinstance(paths, bytes | Serializable):
            if actions.fix or actions.confirm:
                raise UsageError("fixing and confirming need a file; save the model first")
            return run.over_bytes(paths if isinstance(paths, bytes) else paths.SerializeToString())
        roots = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not roots or "" in roots:  # as from an empty glob or variable, which must not rewrite every model here
            raise UsageError("a path is missing or empty; write . for the current folder")
        return run.over_paths([Path(root) for root in roots], force_exclude)


def _path(given: StrPath | None) -> Path | None:
    return None if given is None else Path(given)
