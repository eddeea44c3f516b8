"""--fix for one model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from onnxlint.config.discovery import fixed_path
from onnxlint.config.options import Options
from onnxlint.errors import ModelError
from onnxlint.fix.candidates import Candidate, offers
from onnxlint.fix.comparison import merged
from onnxlint.fix.diff import unified_diff
from onnxlint.fix.outputs import retire
from onnxlint.fix.rounds import Rounds
from onnxlint.fix.whole import WholeModel
from onnxlint.fix.writer import weight_files, write_model
from onnxlint.model.graph import Graph
from onnxlint.native.inputs import Sample
from onnxlint.native.runtime import Runtime
from onnxlint.results.findings import Finding
from onnxlint.results.repairs import Applied, Declined, Repair
from onnxlint.results.reports import ModelReport


def repair(
    graph: Graph,
    report: ModelReport,
    options: Options,
    relint: Callable[[Graph], ModelReport],
    runtime: Runtime,
    samples: Sequence[Sample] = (),
) -> Repair:
    """Rewrite what `report` offers fixes for, and write the result. A failure to write goes in `report.problems`."""
    rounds = Rounds(graph, report, relint, runtime, options.unsafe_fixes, WholeModel(runtime, graph, samples))
    rounds.run()
    outcome = Repair(_applied(rounds.applied), _declined(rounds, options.unsafe_fixes))
    path = graph.path if options.in_place else fixed_path(graph.path)
    if not rounds.applied:
        if not (options.in_place or options.diff or path.name in weight_files(graph)):
            try:
                outcome.notices = retire(path, graph.path)
                report.notices += outcome.notices
            except OSError as error:
                report.problems.append(f"{path} is from an earlier run, and could not be removed: {error.strerror}")
        return outcome
    if isinstance(whole := rounds.whole, str):
        outcome.whole_model = f"The whole model was not compared: {whole}."
    else:
        outcome.whole_model = (
            f"The model's outputs differ by at most {whole.difference:.3g} on {next(iter(whole.differences))} "
            f"({whole.method}). {whole.tried}"
        )
    if options.diff:
        outcome.diff = unified_diff(graph, rounds.graph, str(path))
        return outcome
    try:
        if graph.file.has_changed():
            raise ModelError("the model changed while it was being fixed")
        outcome.notices = write_model(graph, rounds.graph, path)
        report.notices += outcome.notices
        outcome.written = str(path)
    except (OSError, ModelError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        report.problems.append(f"could not write {path}: {cause}; the original is unchanged")
    return outcome


def _labels(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(finding.node for finding in findings if finding.node))


def _applied(candidates: Iterable[Candidate]) -> list[Applied]:
    """One entry for each kind of rewrite, with the largest of its differences."""
    kinds: dict[Applied, list[Candidate]] = {}
    for candidate in candidates:
        fix, found = candidate.fix, candidate.comparison
        method = found.method if found else f"not checked: {candidate.unchecked_because}"
        safety = fix.safety if found else "unsafe"
        kind = Applied(candidate.findings[0].rule, (), safety, fix.summary, fix.caveat, None, method)
        kinds.setdefault(kind, []).append(candidate)
    entries = []
    for kind, same in kinds.items():
        entry = kind._replace(nodes=tuple(node for candidate in same for node in _labels(candidate.findings)))
        if comparisons := [candidate.comparison for candidate in same if candidate.comparison]:
            found = merged(comparisons)
            entry = entry._replace(difference=found.difference, tried=found.tried)
        entries.append(entry)
    return entries


def _declined(rounds: Rounds, unsafe: bool) -> list[Declined]:
    """Why each fix was passed over: for another, or with its finding left."""
    passed: dict[tuple[str, str, str], list[Finding]] = {}
    for candidate in rounds.applied:
        for finding in candidate.findings:
            for fix in finding.rewrites:
                reason = rounds.refusals.get((finding.rule, finding.node_path, fix.summary))
                if reason is not None:
                    reason = f"{reason}; another fix was applied"
                    passed.setdefault((finding.rule, fix.summary, reason), []).append(finding)
    for finding in offers(rounds.report):
        for fix in finding.rewrites:
            reason = rounds.refusals.get((finding.rule, finding.node_path, fix.summary))
            if reason is None:
                gated = fix.safety == "unsafe" and not unsafe
                reason = "it is unsafe; pass --unsafe-fixes" if gated else "it waits on other fixes; run --fix again"
            passed.setdefault((finding.rule, fix.summary, reason), []).append(finding)
            if fix.first and fix.safety == "unsafe" and not unsafe:
                break  # those that it falls back on would say the same
    return [Declined(rule, _labels(found), summary, reason) for (rule, summary, reason), found in passed.items()]
