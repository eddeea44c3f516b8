"""Convert between each release's measurements and the compact table with release ranges."""

from __future__ import annotations

import itertools
import json

from onnxlint.targets import Target
from onnxlint.targets.operators.table import Rows, read_heading
from onnxlint.targets.releases import parse_release
from tools.operator_tables.probes import Feature

# Release, operator, feature: the stage at which it is refused.
Measurements = dict[str, dict[str, dict[Feature, str]]]


def decode(text: str) -> Measurements:
    table = json.loads(text)
    measured: Measurements = {release: {} for release in table["releases"]}
    for op, rows in table["operators"].items():
        for heading, row in rows.items():
            stage, covered = read_heading(heading)
            refused = {(name, value): stage for name, values in row.items() for value in values.split()}
            for release, operators in measured.items():
                if covered.matches(Target(0, "rtx", parse_release(release))):
                    operators.setdefault(op, {}).update(refused)
    return measured


def encode(measured: Measurements) -> str:
    """JSON with one line for each operator, so that a new release makes a readable diff."""
    releases = sorted(measured, key=parse_release)
    lines = []
    for op in sorted({op for operators in measured.values() for op in operators}):
        refusals = {release: measured[release][op] for release in releases if op in measured[release]}
        rows: Rows = {heading: {} for heading in _headings(releases, dict.fromkeys(refusals, "imported"))}
        for feature in sorted({feature for found in refusals.values() for feature in found}):
            name, value = feature
            stages = {release: found[feature] for release, found in refusals.items() if feature in found}
            for heading in _headings(releases, stages):
                row = rows.setdefault(heading, {})
                row[name] = f"{row.get(name, '')} {value}".strip()
        lines.append(f"{json.dumps(op)}: {json.dumps(rows)}")
    body = ",\n".join(lines)
    return f'{{"releases": {json.dumps(releases)}, "operators": {{\n{body}\n}}}}\n'


def _headings(releases: list[str], stages: dict[str, str]) -> list[str]:
    """Such as "parse 1.4-1.6". A run that reaches the newest release is left open."""
    headings = []
    for stage, group in itertools.groupby(releases, stages.get):
        run = list(group)
        if stage:
            headings.append(f"{stage} {run[0]}-{'' if run[-1] == releases[-1] else run[-1]}")
    return headings
