"""Choose the rewrites to try together in one round."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from onnxlint.check.edit import Edit, Fix, NotFixableError
from onnxlint.fix.compare import Comparison
from onnxlint.model.elements import Node
from onnxlint.results.findings import Finding
from onnxlint.results.reports import ModelReport

#: For a rule, a node's path and a fix's summary: why that fix is not to be tried again.
Refusals: TypeAlias = dict[tuple[str, str | None, str], str]


@dataclass
class Candidate:
    """One edit, and the findings that it should end. `comparison` is set once its outputs are checked."""

    fix: Fix
    edit: Edit
    findings: list[Finding]
    comparison: Comparison | None = None
    unchecked_because: str = ""

    def refuse(self, refusals: Refusals, reason: str) -> None:
        refusals.update(((f.rule, f.node_path, self.fix.summary), reason) for f in self.findings)


def offers(report: ModelReport) -> Iterator[Finding]:
    return (finding for finding in report.findings if finding.rewrites and finding.severity != "note")


def choose(report: ModelReport, unsafe: bool, refusals: Refusals) -> list[Candidate]:
    """Edits that touch no node in common. Unsafe ones wait until no safe one is left."""
    for safety in ("safe", "unsafe") if unsafe else ("safe",):
        chosen: list[Candidate] = []
        owner: dict[Node | None, Candidate] = {}
        for finding in offers(report):
            for fix in finding.rewrites:
                key = (finding.rule, finding.node_path, fix.summary)
                if fix.safety == safety and key not in refusals:
                    try:
                        _add(finding, fix, chosen, owner)
                        break
                    except NotFixableError as error:
                        refusals[key] = str(error)
        if chosen:
            return chosen
    return []


def _add(finding: Finding, fix: Fix, chosen: list[Candidate], owner: dict[Node | None, Candidate]) -> None:
    """Join the candidate that covers the finding, or start one. One that would overlap waits for the next round."""
    covering = owner.get(finding.subject) or owner.get(None)
    if covering is not None:
        if (covering.findings[0].rule, covering.fix.summary) == (finding.rule, fix.summary):
            covering.findings.append(finding)
        return
    try:
        edit = fix.plan()
    except NotFixableError:
        raise
    except Exception as error:
        raise NotFixableError(f"the rewrite failed on this node ({type(error).__name__}: {error})") from None
    touched = [*edit.nodes, *_inner(edit.nodes)]
    if any(node in owner for node in touched) or (edit.conversion and chosen):
        return
    candidate = Candidate(fix, edit, [finding])
    chosen.append(candidate)
    owner.update(dict.fromkeys([None] if edit.conversion else touched, candidate))
    if finding.subject is not None:
        owner.setdefault(finding.subject, candidate)


def _inner(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        for body in node.bodies.values():
            yield from body.nodes
            yield from _inner(body.nodes)
