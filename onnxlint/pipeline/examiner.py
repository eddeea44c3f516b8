"""One model's way through a run: read, check, build, fix, and check again."""

from __future__ import annotations

import gc
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from onnxlint.analysis.sizes.named import apply_named
from onnxlint.config.baseline import Baselines
from onnxlint.config.options import Options
from onnxlint.model.graph import Graph
from onnxlint.model.loader import ModelFile
from onnxlint.model.source import SourceFinder
from onnxlint.pipeline.extras import add_fusion, add_patches, cause_of, let_go
from onnxlint.pipeline.places import add_sources
from onnxlint.pipeline.planner import Plan
from onnxlint.pipeline.shortfalls import ShapeSource
from onnxlint.pipeline.sizes import accepted_sizes, add_size_notices
from onnxlint.results.reports import ModelReport, RunReport

if TYPE_CHECKING:
    from onnxlint.config.serving.deployment import Deployment
    from onnxlint.confirm.confirmer import Confirmer
    from onnxlint.confirm.from_log import BuildLog
    from onnxlint.native.runtime import Runtime

IN_MEMORY = Path("<model>")
#: In objects. The command makes Python's own collections rare.
_MOST_GARBAGE = 200_000


class Examiner:
    """misfits: for each source of shapes, those that didn't fit each model that it was applied to."""

    def __init__(
        self,
        flags: Options,
        run: RunReport,
        baselines: Baselines,
        log: BuildLog | None,
        confirmer: Confirmer | None,
        stack: ExitStack,
    ) -> None:
        self._flags, self._run, self._baselines = flags, run, baselines
        self._log, self._confirmer, self._stack = log, confirmer, stack
        self._sources = SourceFinder()
        self.misfits: dict[ShapeSource, list[dict[str, str]]] = {}

    @cached_property
    def _runtime(self) -> Runtime:
        from onnxlint.native.runtime import Runtime

        return self._stack.enter_context(Runtime())

    def report(self, path: Path, plan: Plan, content: bytes | None, may_fix: bool = True) -> ModelReport:
        """Whatever goes wrong with one file is that file's error."""
        if gc.get_count()[0] > _MOST_GARBAGE:
            gc.collect(0)  # the graphs of earlier models
        try:
            graph = Graph(ModelFile(path, content), plan.options.profile)
            if plan.options.inputs is not None:
                graph, plan = self._sampled(graph, plan, plan.options.inputs)
            if plan.deployment is not None:
                graph, plan = _deployed(graph, plan, plan.deployment)
            return self._file(graph, plan, may_fix)
        except Exception as error:
            return ModelReport(str(path), tuple(target.name for target in plan.checker.targets), error=cause_of(error))

    def _sampled(self, graph: Graph, plan: Plan, inputs: Path) -> tuple[Graph, Plan]:
        from onnxlint.pipeline.sampling import Sampling

        sampling = Sampling(inputs, graph, self._runtime)
        options = sampling.with_shapes(plan.options)
        shaped = graph if options is plan.options else Graph(graph.file, options.profile)
        return shaped, plan._replace(options=options, sampling=sampling)

    def _file(self, graph: Graph, plan: Plan, may_fix: bool) -> ModelReport:
        apply_named(graph)
        if plan.shape_source is not None:
            self.misfits.setdefault(plan.shape_source, []).append(graph.misfits)
        report = self._examine(graph, plan, self._log)
        fixed = self._fix(graph, plan, report) if plan.options.fix and may_fix and _can_check_fixes(plan) else None
        if not may_fix and any(finding.rewrites and finding.severity != "note" for finding in report.findings):
            report.notices.append("Not fixed, since it is where --fix writes another model of this run. Name it alone.")
        self._baselines.apply(report, graph.path, plan.options.baseline, [rule.id for rule in plan.checker.rules])
        if plan.options.sarif_fixes and not plan.options.fix and graph.path != IN_MEMORY:
            add_patches(graph, plan, report, self._runtime)
        let_go(graph, plan, report)
        if fixed is not None:
            let_go(fixed, plan, report.final)
        return report

    def _fix(self, graph: Graph, plan: Plan, report: ModelReport) -> Graph | None:
        """Returns the model that was written."""
        from onnxlint.fix.fixer import repair

        def check(other: Graph) -> ModelReport:
            return self._judged(other, plan, _checked(other, plan))

        gc.collect()  # the last model's rewritten weights
        try:
            samples = plan.sampling.samples if plan.sampling else ()
            report.repair = repair(graph, report, plan.options, check, self._runtime, samples)
            if report.repair.written is not None:
                fixed = Graph.load(report.repair.written, graph.profile)
                report.repair.result = self._examine(fixed, plan)
                return fixed
        except Exception as error:  # the findings stand
            report.problems.append(f"--fix did not finish: {cause_of(error)}")
        return None

    def _examine(self, graph: Graph, plan: Plan, log: BuildLog | None = None) -> ModelReport:
        report = _checked(graph, plan)
        if self._flags.profile or self._log is None:  # a log also lists the values of shape tensors
            report.notices += [f"A shape was not used: {reason}" for reason in graph.misfits.values()]
        if plan.options.show_shapes:
            unsized = plan.checker.check(Graph(graph.file), plan.options) if graph.profile else report
            report.sizes = accepted_sizes(graph, unsized.findings)
        add_size_notices(graph, report)
        if plan.deployment is not None:
            report.notices += [f"It is checked as {plan.deployment.name} serves it.", *plan.deployment.notices]
        if plan.options.show_fusion:
            add_fusion(graph, plan, report)
        if log is not None:
            from onnxlint.confirm.from_log import explain

            self._run.log = explain(log, graph, report, plan.checker.rules) or self._run.log
            report.findings = [finding for finding in report.findings if finding.rule not in plan.options.ignore]
        if self._confirmer is not None:
            self._confirmer.confirm(graph, report, plan.options)
        return self._judged(graph, plan, report)

    def _judged(self, graph: Graph, plan: Plan, report: ModelReport) -> ModelReport:
        add_sources(graph, report.findings, self._sources)
        plan.policy.apply(report)
        report.is_guess = not plan.options.targets
        return report


def _checked(graph: Graph, plan: Plan) -> ModelReport:
    if plan.sampling is None:
        report = plan.checker.check(graph, plan.options)
    else:
        ranges = plan.sampling.ranges(graph)
        report = plan.checker.check(graph, plan.options, ranges=ranges)
        plan.sampling.record(graph, ranges, report)
    if plan.unchosen is not None:
        from onnxlint.pipeline.fallback import add_fallbacks

        add_fallbacks(graph, report, plan.options, plan.checker, plan.unchosen)
    return report


def _deployed(graph: Graph, plan: Plan, deployment: Deployment) -> tuple[Graph, Plan]:
    """With the serving config's sizes, unless flags, settings or samples gave some."""
    options = replace(plan.options, conflicts=tuple(deployment.conflicts(graph)))
    if not options.profile and (dims := deployment.dims(graph)):
        options = options.under({"dims": dims})
        graph = Graph(graph.file, options.profile)
    return graph, plan._replace(options=options)


def _can_check_fixes(plan: Plan) -> bool:
    """Nothing is rewritten if the samples that were to check it can't be used."""
    return plan.sampling is None or bool(plan.sampling.samples)
