"""Take from a graph what reports need besides its findings, while it is still in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxlint.errors import OnnxlintError
from onnxlint.model.graph import Graph
from onnxlint.pipeline.merging import merged
from onnxlint.pipeline.places import add_pictures
from onnxlint.pipeline.planner import Plan
from onnxlint.results.reports import ModelReport
from onnxlint.results.wording import unexpected

if TYPE_CHECKING:
    from onnxlint.native.runtime import Runtime


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, OnnxlintError) else unexpected(error)


def let_go(graph: Graph, plan: Plan, report: ModelReport) -> None:
    """Take from the graph all that reports need, so that a folder of models never sits in memory."""
    add_pictures(graph, report.findings)
    report.engine_nodes = {}
    report.findings = merged(report.findings)
    if plan.options.outline:
        _add_outline(graph, plan, report)
    for finding in (*report.findings, *(entry.finding for entry in report.suppressed)):
        finding.subject, finding.rewrites = None, ()
    # Settings and builds have had their say on severity by now. --fix tries neither a note nor what settings suppress.
    suppressed = [entry.finding for entry in report.suppressed if entry.by == "settings"]
    for finding in (*(finding for finding in report.findings if finding.severity == "note"), *suppressed):
        finding.fix = None


def _add_outline(graph: Graph, plan: Plan, report: ModelReport) -> None:
    from onnxlint.pipeline.outlining import outline

    try:
        report.outline = outline(graph, report.findings, plan.checker.targets)
    except Exception as error:  # the exit status is the same in every format
        report.notices.append(f"The graph could not be drawn: {cause_of(error)}")


def add_patches(graph: Graph, plan: Plan, report: ModelReport, runtime: Runtime) -> None:
    from onnxlint.report.alerts import by_place

    for cause in by_place(report.findings):
        if any(fix.safety == "safe" for fix in cause.lead.rewrites):
            from onnxlint.fix.patches import byte_patches

            try:
                cause.lead.patch = byte_patches(graph, cause.lead, plan.options, runtime, plan.checker.rules) or ()
            except Exception as error:
                report.notices.append(f"No SARIF fix for {cause.lead.rule}: {cause_of(error)}")


def add_fusion(graph: Graph, plan: Plan, report: ModelReport) -> None:
    from onnxlint.analysis.fusion import predict
    from onnxlint.analysis.fusion.summary import summarize

    report.fusion, report.foreign_nodes = {}, {}
    for target in plan.checker.targets:
        fusion = predict(graph, target)
        report.fusion[target.name] = [[node.label for node in group.nodes] for group in fusion.groups]
        report.fusion_summaries[target.name] = summarize(graph, fusion)
        if fusion.regions:
            report.foreign_nodes[target.name] = [[n.label for n in region.nodes] for region in fusion.regions]
