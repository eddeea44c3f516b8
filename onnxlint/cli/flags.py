"""The command's flags, in the groups that --help shows."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from onnxlint.report import FORMATS

Command = Callable[..., None]


class _Flag(click.Option):
    """An option under a heading. Its `aliases` work but are not listed."""

    def __init__(self, names: list[str], heading: str, aliases: tuple[str, ...] = (), **settings: Any) -> None:
        super().__init__([*names, *aliases], **settings)
        self.heading, self.aliases = heading, aliases

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        names = ", ".join(name for name in self.opts if name not in self.aliases)
        return f"{names} {self.metavar or ''}".strip(), self.help or ""


class _Seconds(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds: float = super().convert(value, param, ctx)
        if math.isnan(seconds):  # it passes every comparison with the range
            self.fail(f"{value} is not a number.", param, ctx)
        return seconds


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "heading", "Look up"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _flag(names: str, metavar: str | None, text: str, **settings: Any) -> tuple[list[str], dict[str, Any]]:
    """With no `metavar`, a switch."""
    return names.split(), {"help": text, **({"metavar": metavar} if metavar else {"is_flag": True}), **settings}


def _many(names: str, metavar: str, text: str, *aliases: str) -> tuple[list[str], dict[str, Any]]:
    return _flag(names, metavar, text, multiple=True, aliases=aliases)


_GROUPS = {
    "What you build for": [
        _many("-t --target targets", "TARGET", "ARCH[@PRODUCT[-RELEASE]], such as t4 or sm_87@trt-10.3. Repeats."),
        _many("--shapes", "SHAPES", "Input shapes, as in left:1x3x960x1536,right:1x3x960x1536."),
        _many("--min-shapes min_shapes", "SHAPES", "The profile's smallest shapes (also --minShapes).", "--minShapes"),
        _many("--opt-shapes opt_shapes", "SHAPES", "Its usual shapes (also --optShapes).", "--optShapes"),
        _many("--max-shapes max_shapes", "SHAPES", "Its largest shapes (also --maxShapes).", "--maxShapes"),
        _many("--precision", "FLAG", "A builder flag of TensorRT before 11: fp16, bf16 or int8. Repeats."),
        _flag("--memory-limit", "SIZE", "Memory for activations, such as 4GiB or 512M. A bare number is MiB."),
        _many("--plugin-op plugins", "OP", "An operator that your own plugin provides. Repeats."),
    ],
    "Rules and settings": [
        _many("--select", "RULE", "Run only these rules. Repeats."),
        _many("--ignore", "RULE", "Don't run these rules. Repeats."),
        _flag("--fail-on", "LEVEL", "The least severity that exits 1: error (default), warning, note or never."),
        _flag("--baseline", "FILE", "Fail only on findings that are not in this file."),
        _flag("--update-baseline", None, "Write the present findings to the baseline."),
        _flag("--config", "FILE", "Use this settings file for every model."),
        _flag("--isolated", None, "Use no settings file."),
        _flag("--force-exclude", None, "Apply the settings' exclude to files that are named too."),
    ],
    "Reports": [
        _flag(
            "--format format_name",
            "FORMAT",
            f"One of {', '.join(FORMATS)}. The default is text.",
            type=click.Choice(FORMATS, case_sensitive=False),
            default="text",
        ),
        _flag("-o --output", "FILE", "Write the report to this file."),
        _many("--report reports", "FORMAT=FILE", "Also write this report. Repeats."),
        _flag("--show-notes", None, "Show the notes on broad patterns, which are otherwise only counted."),
        _flag("--show-fusion", None, "Show the predicted fusion groups."),
        _flag("--no-sarif-fixes", None, "Leave out SARIF's byte patches, which take time to check."),
        _flag("-v --verbose", None, "List every node of each finding."),
    ],
    "Fixing": [
        _flag("--fix", None, "Write NAME.fixed.onnx, with rewrites checked in ONNX Runtime."),
        _flag("--unsafe-fixes", None, "Allow rewrites that lower precision or change the model's interface."),
        _flag("--in-place", None, "Fix the model itself."),
        _flag("--diff", None, "Show what --fix would change, and write nothing."),
    ],
    "Real builds": [
        _flag("--confirm", None, "Also build each model with the real compiler."),
        _many("--confirm-python pythons", "PYTHON", "Confirm with the builder in this interpreter. Repeats."),
        _flag("--trtexec", "PROGRAM", "Confirm classic TensorRT targets with this trtexec."),
        _flag("--reproducer", "FOLDER", "Confirm, and save a reduced model and a bug report.", type=Path),
        _flag("--timeout", "SECONDS", "Time for one build (default 600).", type=_Seconds(0, 1e6, min_open=True)),
        _flag(
            "--reduce-budget",
            "SECONDS",
            "Time for cutting one failure down to its nodes (default 60).",
            type=_Seconds(0, 1e6),
        ),
        _many("--plugin-library plugin_libraries", "FILE", "A plugin library for the builder to load. Repeats."),
        _many("--shape-values", "VALUES", "Values of the inputs that are shape tensors, as in size:3x5."),
        _flag("--from-log", "FILE", "Explain the failure in a build log from another machine; - for standard input."),
    ],
    "Look up": [
        _flag("--list-targets", None, "List architectures, GPU names and releases."),
        _flag("--list-rules", None, "List the rules."),
        _flag("--explain", "RULE", "Show a rule's page."),
    ],
}


def flags(command: Command) -> Command:
    """A decorator that adds every flag."""
    for heading, group in reversed(_GROUPS.items()):
        for names, settings in reversed(group):
            command = click.option(*names, cls=_Flag, heading=heading, **settings)(command)
    return command
