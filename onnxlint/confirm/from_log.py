"""`--from-log`: explain the failure in a build log from another machine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnxlint.config.options import Options
from onnxlint.confirm import judge
from onnxlint.confirm.blame.culprits import culprits, describe_region
from onnxlint.confirm.blame.locate import Blame, blame
from onnxlint.confirm.logs.cause import PASS_THE_MODEL, find_cause
from onnxlint.confirm.logs.file import BuildLog, read_log
from onnxlint.confirm.logs.ranking import Lead, rank, rules_quoting
from onnxlint.model.graph import Graph
from onnxlint.results.findings import BUILD_FAILURE
from onnxlint.results.hazard import Hazard
from onnxlint.results.logs import LogReport
from onnxlint.results.reports import Build, ModelReport

__all__ = ["BuildLog", "answer", "explain", "logged_models", "read_log"]

MOST_LISTED = 5
#: An error that more rules than this quote points at none of them.
MOST_RULES = 2
#: With these, the builder never judged the model.
_NOT_THE_MODELS = ("profile", "gpu", "engine-version")
_HELP = "On that machine, `onnxlint --confirm` cuts the failure down to its nodes by rebuilding."


def answer(log: BuildLog, options: Options) -> LogReport:
    """What the log says by itself."""
    found = find_cause(log)
    if found.cause in ("graph", "run") and 0 < len(rules := rules_quoting(log)) <= MOST_RULES:
        known = f"The error fits {' or '.join(rules)}; see `onnxlint --explain {rules[0]}`."
        found = replace(found, help=f"{known} {found.help}")
    counts = options.fail_on != "never" and BUILD_FAILURE not in options.ignore
    return replace(found, fails_run=counts and found.cause is not None)


def logged_models(log: BuildLog, found: Sequence[Path], named: Sequence[Path]) -> list[Path]:
    """A log is of one model. Of several, it takes those that were named and those with the log's name.

    If there is none, the current folder's models are left alone; a folder that was named is checked whole.
    """
    chosen = [path for path in found if path in named or path.name == log.model_name]
    return chosen if chosen or (len(found) > 1 and list(named) == [Path()]) else list(found)


def explain(log: BuildLog, graph: Graph, report: ModelReport, rules: Sequence[Hazard] = ()) -> LogReport | None:
    """Record the logged build in `report.builds`, with the findings that account for it ranked.

    Returns the log's answer in the light of this model, if the model's findings now stand for the failure.
    """
    found = find_cause(log)
    is_failure = log.outcome in ("failed", "crashed")
    blamed, quoting = blame(graph, log.errors), rules_quoting(log, rules)
    # An error that is neither the builder's nor about a node is one of the machine or of the script.
    is_known = bool(blamed.nodes) or not {finding.rule for finding in report.findings}.isdisjoint(quoting)
    is_foreign = found.cause == "unknown" and log.outcome == "failed" and bool(log.errors) and not is_known
    is_elsewhere = is_failure and (found.cause in _NOT_THE_MODELS or is_foreign)
    targets = [name for name in report.targets if log.may_be_from(name)]
    if not targets:
        advice = "leave out --target" if log.target_hint else "that GPU or release is not covered"
        if not is_elsewhere:
            report.problems.append(
                f"--from-log: the log is from {log.builder}, so it confirms nothing about "
                f"{', '.join(report.targets)}; {advice}"
            )
        return None
    build = Build("skipped", summary=found.summary, builder=f"{log.builder}, from the log", message=found.error)
    refined, built_for = None, targets
    if is_elsewhere:
        build.summary += " That says nothing about the model."
        build.details += [f"The model's inputs are {_inputs(graph)}."] * (found.cause == "profile")
    elif is_failure:
        if log.model_name not in (None, graph.path.name):
            if blamed.unknown and not blamed.nodes:
                report.problems.append(
                    f"the log is of {log.model_name} and names '{blamed.unknown[0]}', which this model "
                    "doesn't have; pass the model that was built"
                )
                return None
            build.details.append(f"The log is of a file named {log.model_name}.")
        build.outcome = "crashed" if log.outcome == "crashed" else "failed"
        relevant = [finding for finding in report.findings if {*finding.targets} & {*targets}]
        leads = rank(relevant, blamed, log, quoting)
        built_for, refined = _explain_failure(log, found, blamed, leads, report, targets, build)
    elif log.outcome == "built":
        build.outcome = "built"
    else:
        report.problems.append(f"--from-log: {found.message} {found.help}")
    _add_notices(log, report, targets)
    report.builds = {name: replace(build) for name in built_for}
    return refined


def _inputs(graph: Graph) -> str:
    return ", ".join(f"'{value.name}'" for value in graph.inputs) or "none"


def _add_notices(log: BuildLog, report: ModelReport, targets: Sequence[str]) -> None:
    if not any(name.endswith(f"-{log.release}") for name in targets) and log.release:
        report.notices.append(f"Release {log.release} is not covered, so {log.covered_release} stands in for it.")
    if len(targets) > 1:
        report.notices.append(f"The log is from {log.builder}. Say which target that is with --target.")


def _explain_failure(
    log: BuildLog,
    found: LogReport,
    blamed: Blame,
    leads: list[Lead],
    report: ModelReport,
    targets: list[str],
    build: Build,
) -> tuple[list[str], LogReport]:
    """The targets that failed (all that the log may be from, unless an error accounts for some), and why."""
    best = leads[0] if leads and leads[0].explains else None
    named = culprits(blamed, None, 0).nodes
    causes = [lead.finding.node for lead in leads if best and lead.explains and lead.finding.node]
    build.nodes = list(dict.fromkeys(causes or [node.label for node in named]))
    build.details += _whereabouts(blamed) + _listing(leads)
    is_open = found.cause in ("graph", "unknown", "run")
    advice = found.help.replace(PASS_THE_MODEL, "" if found.cause == "run" else _HELP).strip()
    if best:
        likely = f"The likely cause is {best}."
        build.summary = likely if is_open else f"{found.summary} {likely}"
        advice = (best.finding.help or advice) if is_open else advice
    elif is_open:
        inside = "in the failing region " if blamed.region else ""
        build.summary = f"No finding {inside}explains this failure."
    summary = f"{found.summary} {build.summary}" if is_open else build.summary
    cause = "graph" if found.cause == "unknown" and (best or blamed.nodes) else found.cause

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
        what = "run" if log.stage == "run" else "build"
        message = f"The logged {what} {build.outcome}{where}: {build.message or 'it gave no message'}"
        judge.add_failure(report, targets, log.stage or "build", named, message, evidence="reported", advice=advice)
    judge.tidy(report)
    return targets, replace(found, cause=cause, summary=summary, help=advice)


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
