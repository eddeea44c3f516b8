"""What one settings file says."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from onnxlint.config.choices import FAIL_ON, Choices, memory_size, one_of, precisions, rule_ids, words
from onnxlint.config.patterns import PathPatterns, name_matches
from onnxlint.config.table import Table, blaming, text, texts
from onnxlint.errors import UsageError
from onnxlint.model.profile import Profile, parse_shapes
from onnxlint.results.findings import Finding
from onnxlint.targets import select_targets
from onnxlint.targets.claims import SEVERITIES, Severity

_SHAPE_KEYS = ("shapes", "min-shapes", "opt-shapes", "max-shapes")
_RULE_KEYS = ("select", "ignore", "severity", "fail-on")
_CHOICE_KEYS = ("targets", *_SHAPE_KEYS, "precision", "memory-limit", "plugin-ops", *_RULE_KEYS)
KEYS = (*_CHOICE_KEYS, "exclude", "baseline", "rule-folders", "models", "suppress")


class Section(NamedTuple):
    """The choices for the models that `paths` matches."""

    paths: PathPatterns
    choices: Choices


class Suppression(NamedTuple):
    """Leave out the findings of some rules, in some models and at some nodes if those are given."""

    rules: tuple[str, ...]
    paths: PathPatterns | None
    nodes: tuple[str, ...]
    reason: str

    def covers(self, finding: Finding) -> bool:
        names = [name for name in (finding.node, finding.node_path, finding.module) if name]
        at_node = not self.nodes or any(name_matches(name, pattern) for name in names for pattern in self.nodes)
        return finding.rule in self.rules and at_node


@dataclass(frozen=True, eq=False)
class Settings:
    """`name` is the file as messages call it. With no file, it is empty."""

    name: str = ""
    choices: Choices = field(default_factory=Choices)
    sections: tuple[Section, ...] = ()
    suppressions: tuple[Suppression, ...] = ()
    exclude: PathPatterns | None = None
    baseline: Path | None = None
    rule_folders: tuple[Path, ...] = ()

    @classmethod
    def parse(cls, raw: Mapping[str, Any], name: str, root: Path) -> Settings:
        """Paths and patterns are relative to `root`."""

        def patterns(value: Any) -> PathPatterns:
            return PathPatterns(texts(value), root)

        def path(value: Any) -> Path:
            return root / text(value).replace("\\", "/")

        table = Table(raw, KEYS, name)
        sections = [
            Section(entry.require("path", patterns), _choices(entry))
            for entry in table.tables("models", ("path", *_CHOICE_KEYS))
        ]
        suppressions = [
            Suppression(
                entry.require("rule", _rules),
                entry.get("path", patterns),
                tuple(entry.get("node", texts) or ()),
                " ".join(entry.require("reason", text).split()),
            )
            for entry in table.tables("suppress", ("rule", "path", "node", "reason"))
        ]
        return cls(
            name,
            _choices(table),
            tuple(sections),
            tuple(suppressions),
            table.get("exclude", patterns),
            table.get("baseline", path),
            tuple(map(path, table.get("rule-folders", texts) or ())),
        )

    @property
    def named_rules(self) -> list[str]:
        layers = [self.choices, *(section.choices for section in self.sections)]
        named = [rule for layer in layers for rule in (*(layer.select or ()), *layer.ignore, *layer.severity)]
        return named + [rule for suppression in self.suppressions for rule in suppression.rules]

    def unused_entries(self, roots: list[Path], models: list[Path]) -> list[str]:
        """A notice for each [[models]] entry that matches none of the models, if its whole folder was searched."""
        return [
            f"{self.name}: the path of [[models]] entry {number} matches no model."
            for number, (paths, _) in enumerate(self.sections, 1)
            if any(paths.root.is_relative_to(os.path.abspath(root)) for root in roots)
            and not any(map(paths.matches, models))
        ]

    def excludes(self, path: Path) -> bool:
        return self.exclude is not None and self.exclude.matches(path)


def _choices(table: Table) -> Choices:
    shapes = [table.get(key, _shapes) for key in _SHAPE_KEYS]
    with blaming(table.where):
        profile = Profile.parse(*shapes) if any(point is not None for point in shapes) else None
    return Choices(
        targets=table.get("targets", _targets),
        profile=profile,
        precision=table.get("precision", lambda value: precisions(texts(value))),
        memory_limit=table.get("memory-limit", lambda value: memory_size(text(value))),
        plugins=table.get("plugin-ops", lambda value: words(texts(value))),
        select=table.get("select", _rules),
        ignore=table.get("ignore", _rules) or (),
        severity=table.get("severity", _severities) or {},
        fail_on=table.get("fail-on", lambda value: one_of(text(value), FAIL_ON, "level")),
    )


def _rules(value: Any) -> tuple[str, ...]:
    return rule_ids(texts(value))


def _targets(value: Any) -> tuple[str, ...]:
    specs = words(texts(value))
    select_targets(specs)  # a mistake shows now, with the file's name, even if no model gets these targets
    return specs


def _shapes(value: Any) -> dict[str, tuple[int, ...]]:
    """trtexec's syntax, or a table such as `{ x = [1, 3, 224, 224] }` or `{ x = "1x3x224x224" }`."""
    if isinstance(value, dict):
        value = [f"{name}:{'x'.join(texts(dims)) or 'scalar'}" for name, dims in value.items()]
    return parse_shapes(",".join(texts(value)), "shapes")


def _severities(value: Any) -> dict[str, Severity]:
    if not isinstance(value, dict):
        raise UsageError('must be a table, such as { turing-cdist = "error" }')
    return {rule: one_of(text(level), SEVERITIES, "severity") for key, level in value.items() for rule in rule_ids(key)}
