"""--format text."""

from __future__ import annotations

from onnxlint.report import View
from onnxlint.report.causes import Cause, causes, fix_offer, others, shown, tally
from onnxlint.report.page import Page
from onnxlint.results.logs import LogReport
from onnxlint.results.repairs import Repair
from onnxlint.results.reports import Build, ModelReport, RunReport
from onnxlint.results.wording import count, listing, shorten

MOST_NAMES = 4
MOST_RELATED = 8
MOST_KINDS = 10


def render(report: RunReport, view: View) -> str:
    page = Page(view)
    for model in report.models:
        _model(page, model)
    if report.log is not None:
        _log(page, report.log, is_quoted=any(model.builds for model in report.models))
    page.gap()
    for notice in report.notices:
        page.add(0, "", notice)
    for problem in report.problems:
        page.add(0, "error:", problem, "error")
    if len(report.models) > 1 or not any(model.error for model in report.models):
        page.add(0, tally(report, view), style="title")
    return str(page)


def _log(page: Page, log: LogReport, *, is_quoted: bool) -> None:
    page.gap()
    page.add(0, "The log", log.builder and f"of {log.builder}", "title")
    page.add(1, f"cause[{log.cause}]" if log.cause else "", log.summary, "error")
    if log.error and not is_quoted:
        page.add(2, "it said:", log.error)
    if log.help:
        page.add(2, "help:", log.help)


def _most(page: Page, usually: int) -> int | None:
    return None if page.view.verbose else usually


def _model(page: Page, model: ModelReport, title: str = "") -> None:
    if model.error:
        page.add(0, f"{model.path}:", f"error: {model.error}", "error")
        return
    found = causes(shown(model.findings, page.view))
    has_changes = model.repair is not None and bool(model.repair.applied or model.repair.declined)
    has_extras = (
        model.builds or model.sizes or model.fusion is not None or model.notices or model.suppressed or has_changes
    )
    if not (found or has_extras or title or model.overview) and set(model.verdicts.values()) == {"clean"}:
        page.add(0, f"{model.path}:", f"clean on {', '.join(model.targets)}", "clean")
        return
    page.gap()
    page.add(0, model.path, title, "title")
    for line in model.overview:
        page.add(1, "", line)
    for cause in found:
        _cause(page, cause)
        page.gap()
    _suppressed(page, model)
    _sizes(page, model)
    _fusion(page, model)
    for notice in model.notices:
        page.add(1, "", notice)
    for problem in model.problems:
        page.add(1, "error:", problem, "error")
    builds = model.builds or {}
    for target, verdict in model.verdicts.items():
        page.add(1, f"{target}: {verdict}", style=verdict)
        if build := builds.get(target):
            first = next(name for name in model.targets if builds.get(name) == build)
            _build(page, build if first == target else Build(build.outcome, summary=f"As for {first}."))
    if model.repair is not None and (found or has_changes):
        _repair(page, model.repair)
    page.gap()


def _cause(page: Page, cause: Cause) -> None:
    lead, first = cause.lead, cause.occurrences[0]
    kinds = cause.kinds()
    page.add(1, f"{lead.severity}[{lead.rule}]", first.statement, lead.severity)
    _places(page, cause)
    if first.companions:
        page.add(2, "with:", listing(first.companions, _most(page, MOST_RELATED)))
    if page.view.verbose:
        for each in cause.occurrences[1:]:
            page.add(2, "also:", each.statement)
    else:
        if len(kinds[0]) > 1:
            page.add(2, "also:", others(kinds[0][1:], MOST_NAMES))
        for example, *alike in kinds[1:MOST_KINDS]:
            page.add(2, "also:", example.statement + (f" Likewise {others(alike, MOST_NAMES)}" if alike else ""))
        if rest := [each for kind in kinds[MOST_KINDS:] for each in kind]:
            page.add(2, "also:", f"{others(rest, MOST_NAMES)} (--verbose lists them)")
    for finding in first.findings:
        page.add(2, "on", f"{', '.join(finding.targets)}: {first.outlook(finding)}")
    if lead.help:
        page.add(2, "help:", lead.help)
    if offer := fix_offer(cause.occurrences):
        page.add(2, "fix:", offer)


def _places(page: Page, cause: Cause) -> None:
    lead = cause.lead
    sources = list(dict.fromkeys(each.lead.source for each in cause.occurrences if each.lead.source))
    if lead.source is None:
        module = f"in module {shorten(lead.module)}" if lead.module else ""
        recorded = f"exported from {shorten(lead.recorded_source)} (no such line here)" if lead.recorded_source else ""
        if module or recorded:
            page.add(2, "", ", ".join(filter(None, (module, recorded))))
    listed = sources[: _most(page, MOST_NAMES)]
    for source in listed:
        page.add(2, "at", f"{source.path}:{source.line}: {shorten(source.code)}")
    if len(sources) > len(listed):
        page.add(2, "at", count(len(sources) - len(listed), "more line"))


def _suppressed(page: Page, model: ModelReport) -> None:
    for by, reason in dict.fromkeys((entry.by, entry.reason) for entry in model.suppressed):
        findings = [entry.finding for entry in model.suppressed if (entry.by, entry.reason) == (by, reason)]
        rules = listing((finding.rule for finding in findings), _most(page, MOST_RELATED))
        nodes = listing((finding.node_path for finding in findings if finding.node_path), None)
        what = rules + (f" at {nodes}" if page.view.verbose and nodes else "")
        if by == "baseline":
            page.add(1, "in the baseline:", what)
        else:
            page.add(1, "suppressed:", f"{what} ({reason})")


def _sizes(page: Page, model: ModelReport) -> None:
    if (sizes := model.sizes) is None:
        return
    page.add(1, "accepted sizes", style="title")
    for line in sizes.words:
        page.add(2, "", line)
    for line in sizes.limits:
        page.add(2, "limit:", line)
    if sizes.trtexec:
        page.add(2, "for onnxlint:", sizes.flags)
        page.add(2, "for trtexec:", sizes.trtexec)
    page.gap()


def _fusion(page: Page, model: ModelReport) -> None:
    alike: dict[str, list[str]] = {}
    for target, groups in (model.fusion or {}).items():
        alike.setdefault(repr((groups, (model.foreign_nodes or {}).get(target))), []).append(target)
    for targets in alike.values():
        groups, regions = (model.fusion or {})[targets[0]], (model.foreign_nodes or {}).get(targets[0], [])
        page.add(1, "predicted fusion", f"on {', '.join(targets)}: {count(len(groups), 'group')}", "title")
        for number, group in enumerate(groups, 1):
            page.add(2, f"{number}.", " + ".join(map(shorten, group)))
        if regions:
            page.add(2, "ForeignNode regions", "(an estimate):")
        for region in regions:
            ends = "...".join(dict.fromkeys(map(shorten, (region[0], region[-1]))))
            members = f": {listing(region, None)}" if page.view.verbose else ""
            page.add(3, "", f"{{ForeignNode[{ends}]}}, {count(len(region), 'node')}{members}")
        page.gap()


def _build(page: Page, build: Build) -> None:
    page.add(2, f"real build: {build.outcome}.", build.summary, build.outcome)
    if build.builder:
        page.add(3, "builder:", build.builder + (f", {build.seconds:.2f} s" if build.seconds else ""))
    if build.message:
        page.add(3, "it said:", " ".join(build.message.split()))
    if build.nodes:
        page.add(3, "nodes:", listing(build.nodes, _most(page, MOST_RELATED)))
    for detail in build.details:
        page.add(3, "", detail)


def _repair(page: Page, repair: Repair) -> None:
    page.gap()
    for applied in repair.applied:
        verb = "fixed" if repair.written else "would fix" if repair.diff else "checked"
        nodes = listing(applied.nodes, _most(page, MOST_NAMES))
        page.add(1, f"{verb}[{applied.rule}]", f"{nodes}: {applied.summary.rstrip('.')} ({applied.safety}).", "clean")
        difference = "" if applied.difference is None else f"largest difference {applied.difference:.3g}"
        page.add(2, "checked:", "; ".join(filter(None, (applied.checked_with, difference))))
        if applied.tried:
            page.add(2, "tried:", applied.tried)
        if applied.caveat:
            page.add(2, "caveat:", applied.caveat)
    for declined in repair.declined:
        nodes = listing(declined.nodes, _most(page, MOST_NAMES))
        page.add(1, f"not fixed[{declined.rule}]", f"{nodes}: {declined.summary.rstrip('.')}.", "warning")
        page.add(2, "because:", declined.reason)
    if not repair.applied and not repair.declined:
        page.add(1, "not fixed:", "there is no rewrite for these findings.", "warning")
    if repair.whole_model:
        page.add(1, "", repair.whole_model)
    if repair.diff:
        page.gap()
        for line in repair.diff.rstrip("\n").split("\n"):
            page.add(0, line, style={"+": "added", "-": "removed", "@": "note"}.get(line[:1], ""))
    for path in repair.files:
        page.add(1, "wrote", path)
    if repair.result is not None:
        _model(page, repair.result, "(after fixing)")
