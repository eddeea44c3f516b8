"""`--from-log`: explain the failure in a build log from another machine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from onnxlint.confirm import judge
from onnxlint.confirm.blame.culprits import culprits, describe_region
from onnxlint.confirm.blame.locate import Blame, blame
from onnxlint.confirm.builders.error_text import memory_hint, summarize
from onnxlint.confirm.logs.file import BuildLog, read_log
from onnxlint.confirm.logs.ranking import Lead, rank
from onnxlint.model.graph import Graph
from onnxlint.results.reports import Build, ModelReport

__all__ = ["BuildLog", "explain", "read_log"]

MOST_LISTED = 5
_NO_FAILURE = {
    "built": "The log shows a build that succeeded, so there is no failure to explain.",
    "unfinished": "The log ends with no error and no result. Capture standard error too, with `2>&1`.",
    "no-gpu": "The build stopped for want of a working GPU or driver, which is no fault of the model.",
    "bad-usage": "The build stopped at its command line, which is no fault of the model.",
}
_HELP = "On that machine, `onnxlint --confirm` cuts the failure down to its nodes by rebuilding."


def explain(log: BuildLog, graph: Graph, report: ModelReport) -> None:
    """Record the logged build in `report.builds`, with the findings that account for it ranked."""
    targets = [name for name in report.targets if log.may_be_from(name)]
    if not targets:
        advice = "leave out --target" if log.target_hint else "that GPU or release is not covered"
        report.problems.append(
            f"--from-log: the log is from {log.builder}, so it confirms nothing about "
            f"{', '.join(report.targets)}; {advice}"
        )
        return
    build = Build("skipped", builder=f"{log.builder}, from the log", message=summarize(log.errors))
    if log.outcome in ("failed", "crashed"):
        blamed = blame(graph, log.errors)
        logged_file = PureWindowsPath(log.options.get("onnx", graph.path.name).strip("'")).name
        if logged_file != graph.path.name:
            if blamed.unknown and not blamed.nodes:
                report.problems.append(
                    f"the log is of {logged_file} and names '{blamed.unknown[0]}', which this model "
                    "doesn't have; pass the model that was built"
                )
                return
            build.details.append(f"The log is of a file named {logged_file}.")
        build.outcome = "crashed" if log.outcome == "crashed" else "failed"
        built_for = _explain_failure(log, blamed, report, targets, build)
    else:
        built_for = targets
        build.outcome = "built" if log.outcome == "built" else "skipped"
        build.summary = _NO_FAILURE[log.outcome]
        if build.outcome == "skipped":
            report.problems.append(f"--from-log: {build.summary} {build.message}".strip())
    _add_notices(log, report, targets)
    report.builds = {name: replace(build) for name in built_for}


def _add_notices(log: BuildLog, report: ModelReport, targets: Sequence[str]) -> None:
    if not any(name.endswith(f"-{log.release}") for name in targets) and log.release:
        report.notices.append(f"Release {log.release} is not covered, so {log.covered_release} stands in for it.")
    if len(targets) > 1:
        report.notices.append(f"The log is from {log.builder}. Say which target that is with --target.")


def _explain_failure(log: BuildLog, blamed: Blame, report: ModelReport, targets: list[str], build: Build) -> list[str]:
    """Returns the targets that failed: all that the log may be from, unless an error accounts for some."""
    relevant = [finding for finding in report.findings if {*finding.targets} & {*targets}]
    leads = rank(relevant, blamed, log)
    best = leads[0] if leads and leads[0].explains else None
    named = culprits(blamed, None, 0).nodes
    causes = [lead.finding.node for lead in leads if best and lead.explains and lead.finding.node]
    build.nodes = list(dict.fromkeys(causes or [node.label for node in named]))
    build.details += _whereabouts(blamed) + _listing(leads) + memory_hint(log.messages)
    if best:
        build.summary = f"The likely cause is {best}."
    else:
        inside = "in the failing region " if blamed.region else ""
        build.summary = f"No finding {inside}explains this failure."

    order = {id(lead.finding): position for position, lead in enumerate(leads)}
    report.findings.sort(key=lambda finding: order.get(id(finding), len(order)))
    if best and best.finding.severity == "error":
        if len(targets) == 1:
            judge.confirm(report, [best.finding], targets[0])
        errors = [
            lead.finding for lead in leads if (lead.finding.rule, lead.finding.severity) == (best.finding.rule, "error")
        ]
        targets = [name for name in targets if any(name in finding.targets for finding in errors)]
    else:
        where = f" in {describe_region(blamed.region)}" if blamed.source == "range" else ""
        message = f"The logged build {build.outcome}{where}: {build.message or 'it gave no message'}"
        judge.add_failure(report, targets, log.stage or "build", named, message, evidence="reported", advice=_HELP)
    judge.tidy(report)
    return targets


def _whereabouts(blamed: Blame) -> list[str]:
    lines = [f"The error points at {describe_region(blamed.region)}." if blamed.region else "No node is named."]
    if blamed.unknown:
        names = ", ".join(f"'{name}'" for name in blamed.unknown[:MOST_LISTED])
        lines.append(f"The model has no {names}: TensorRT added that itself, or another file was built.")
    return lines


def _listing(leads: Sequence[Lead]) -> list[str]:
    distinct = list(dict.fromkeys(map(str, leads)))  # one fault may be a finding for each of several targets
    lines = [f"{number}. {lead}" for number, lead in enumerate(distinct[:MOST_LISTED], 1)]
    return lines + [f"And {len(distinct) - MOST_LISTED} more findings."] * (len(distinct) > MOST_LISTED)
