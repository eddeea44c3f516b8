"""--fix for one model."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from onnxlint.config.discovery import fixed_path
from onnxlint.config.options import Options
from onnxlint.errors import ModelError
from onnxlint.fix.candidates import Candidate, offers
from onnxlint.fix.diff import unified_diff
from onnxlint.fix.rounds import Rounds
from onnxlint.fix.writer import write_model
from onnxlint.model.graph import Graph
from onnxlint.native.runtime import Runtime
from onnxlint.results.findings import Finding
from onnxlint.results.repairs import Applied, Declined, Repair
from onnxlint.results.reports import ModelReport


def repair(
    graph: Graph, report: ModelReport, options: Options, relint: Callable[[Graph], ModelReport], runtime: Runtime
) -> Repair:
    """Rewrite what `report` offers fixes for, and write the result. A failure to write goes in `report.problems`."""
    rounds = Rounds(graph, report, relint, runtime, options.unsafe_fixes)
    rounds.run()
    outcome = Repair(_merged(map(_applied, rounds.applied)), _declined(rounds, options.unsafe_fixes))
    if not rounds.applied:
        return outcome
    if isinstance(rounds.whole, str):
        outcome.whole_model = f"The whole model was not compared: {rounds.whole}."
    else:
        difference, method = rounds.whole
        outcome.whole_model = f"The model's outputs differ by at most {difference:.3g} ({method})."
    path = graph.path if options.in_place else fixed_path(graph.path)
    if options.diff:
        outcome.diff = unified_diff(graph, rounds.graph, str(path))
        return outcome
    try:
        if graph.file.has_changed():
            raise ModelError("the model changed while it was being fixed")
        write_model(graph, rounds.graph, path)
        outcome.written = str(path)
    except (OSError, ModelError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        report.problems.append(f"could not write {path}: {cause}; the original is unchanged")
    return outcome


def _labels(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(finding.node for finding in findings if finding.node))


def _applied(candidate: Candidate) -> Applied:
    fix, found = candidate.fix, candidate.comparison
    difference, method = found or (None, f"not checked: {candidate.unchecked_because}")
    safety = fix.safety if found else "unsafe"
    rule = candidate.findings[0].rule
    return Applied(rule, _labels(candidate.findings), safety, fix.summary, fix.caveat, difference, method)


def _merged(entries: Iterable[Applied]) -> list[Applied]:
    """One entry for each kind of rewrite, with the largest of its differences."""
    kinds: dict[Applied, list[Applied]] = {}
    for entry in entries:
        kinds.setdefault(entry._replace(nodes=(), difference=None), []).append(entry)
    return [
        kind._replace(
            nodes=tuple(node for entry in same for node in entry.nodes),
            difference=max((entry.difference for entry in same if entry.difference is not None), default=None),
        )
        for kind, same in kinds.items()
    ]


def _declined(rounds: Rounds, unsafe: bool) -> list[Declined]:
    """Why each finding that is left wasn't fixed."""
    left: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in offers(rounds.report):
        for fix in finding.rewrites:
            reason = rounds.refusals.get((finding.rule, finding.node_path, fix.summary))
            if reason is None:
                gated = fix.safety == "unsafe" and not unsafe
                reason = "it is unsafe; pass --unsafe-fixes" if gated else "it waits on other fixes; run --fix again"
            left.setdefault((finding.rule, fix.summary, reason), []).append(finding)
    return [Declined(rule, _labels(found), summary, reason) for (rule, summary, reason), found in left.items()]
