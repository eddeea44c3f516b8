"""A whole run: find the models, check each, then build and fix as asked."""

from __future__ import annotations

import gc
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from onnxlint.analysis.sizes.named import apply_named
from onnxlint.config.baseline import Baselines
from onnxlint.config.declaration import Layer
from onnxlint.config.discovery import find_models, fixed_path, is_tail
from onnxlint.config.files import SettingsFinder
from onnxlint.config.options import Options
from onnxlint.config.serving.finder import DeploymentFinder
from onnxlint.errors import OnnxlintError, UsageError
from onnxlint.model.graph import Graph
from onnxlint.model.loader import ModelFile
from onnxlint.model.source import SourceFinder
from onnxlint.pipeline.merging import merged
from onnxlint.pipeline.places import add_pictures, add_sources
from onnxlint.pipeline.planner import Plan, Planner
from onnxlint.pipeline.shortfalls import ShapeSource, unconfirmed, unfit_shapes
from onnxlint.pipeline.sizes import accepted_sizes, add_size_notices
from onnxlint.report import render
from onnxlint.results.reports import ModelReport, RunReport
from onnxlint.results.wording import unexpected

if TYPE_CHECKING:
    from onnxlint.config.serving.deployment import Deployment
    from onnxlint.confirm.confirmer import Confirmer
    from onnxlint.confirm.from_log import BuildLog
    from onnxlint.native.runtime import Runtime

IN_MEMORY = Path("<model>")
#: In objects. The command makes Python's own collections rare.
_MOST_GARBAGE = 200_000


class Report(RunReport):
    """The results of a run."""

    def __str__(self) -> str:
        """The text report."""
        return render(self, "text")


class Run:
    """`stack` ends the child processes when the run is over."""

    def __init__(self, flags: Layer, stack: ExitStack) -> None:
        self._flags = given = Options().under(flags)
        self._finder = SettingsFinder(given.config, given.isolated)
        self._stack = stack
        self._report = Report()
        self._deployments = DeploymentFinder(self._finder, self._report, is_hook=given.force_exclude)
        self._baselines = Baselines(given.update_baseline)
        self._sources = SourceFinder()
        self._misfits: dict[ShapeSource, list[dict[str, str]]] = {}
        self._log: BuildLog | None = None
        self._confirmer: Confirmer | None = None
        if given.from_log is not None:
            from onnxlint.confirm.from_log import answer, read_log

            self._log = read_log(given.from_log)
            self._report.log = answer(self._log, Options().under(self._finder.current.choices, flags))
        if given.confirm:
            from onnxlint.confirm import confirmer

            self._confirmer = stack.enter_context(confirmer.Confirmer(given))
        installed = {
            **(self._confirmer.installed() if self._confirmer else {}),
            **(self._log.releases if self._log else {}),
        }
        self._planner = Planner(self._finder, flags, self._report, self._log, installed)

    @cached_property
    def _runtime(self) -> Runtime:
        from onnxlint.native.runtime import Runtime

        return self._stack.enter_context(Runtime())

    def over_bytes(self, content: bytes) -> Report:
        if self._flags.fix or self._flags.confirm:
            raise UsageError("fixing and confirming need a file; save the model first")
        return self._over([IN_MEMORY], content)

    def over_paths(self, given: list[Path]) -> Report:
        roots = self._deployments.resolve(given)
        found = find_models(roots, self._report.problems, required=bool(roots) and self._log is None)
        if self._log is not None:
            from onnxlint.confirm.from_log import logged_models

            found = logged_models(self._log, found, roots)
        named = set(roots)
        paths = [
            path for path in found if (path in named and not self._flags.force_exclude) or not self._is_excluded(path)
        ]
        meant = () if self._flags.force_exclude or self._flags.fix else named
        tails = [path for path in paths if path not in meant and is_tail(path)]
        self._report.notices += [f"Skipped {path}: it is a tail, which runs after the engine." for path in tails]
        if found and not paths:
            if not named.issuperset(found):
                raise UsageError("every .onnx file that was found is excluded by the settings")
            self._report.notices.append("Every file is excluded by the settings.")
        roots += self._deployments.searched
        report = self._over([path for path in paths if path not in tails], roots=() if self._log else roots)
        report.notices += self._finder.current.unused_entries([] if self._log else roots, found)
        return report

    def _is_excluded(self, path: Path) -> bool:
        return self._finder.current.excludes(path) or self._finder.for_model(path).excludes(path)

    def _over(self, paths: list[Path], content: bytes | None = None, roots: Sequence[Path] = ()) -> Report:
        # Every settings file and baseline is read before any model is built or rewritten.
        plans = {
            path: self._planner.plan(path, None if content else self._deployments.for_model(path)) for path in paths
        }
        self._baselines.read(plan.options.baseline for plan in plans.values())
        outputs = self._fix_outputs(paths)
        existing = set(filter(os.path.lexists, paths if outputs else ()))
        report = self._report
        for path, plan in plans.items():
            if os.path.abspath(path) not in outputs:
                report.models.append(self._guarded(path, plan, content))
        # A model that --fix has just written is already reported. One that it left in place is only checked.
        written = {os.path.abspath(model.final.path) for model in report.models}
        for path, plan in plans.items() if outputs else ():
            if os.path.abspath(path) in outputs - written and (path not in existing or os.path.lexists(path)):
                report.models.append(self._guarded(path, plan, content, may_fix=False))
        if report.models and all(model.error for model in report.models):
            report.notices.clear()  # they speak of the targets that were checked
        self._baselines.finish(report)
        report.problems += unfit_shapes(self._misfits, roots)
        self._add_run_problems()
        return report

    def _fix_outputs(self, paths: list[Path]) -> set[str]:
        """The files that are the NAME.fixed.onnx of another model in this run."""
        if not self._flags.fix:
            return set()
        return {os.path.abspath(fixed_path(path)) for path in paths if path.name}

    def _add_run_problems(self) -> None:
        report = self._report
        if self._confirmer:
            report.problems += self._confirmer.broken_builders() + unconfirmed(report)
        if self._log and self._log.outcome == "unfinished" and not report.models:
            report.problems.append("--from-log: the log has no result to explain")
        if self._flags.unsafe_fixes and not self._flags.fix:
            report.notices.append("--unsafe-fixes changes nothing without --fix or --diff.")

    def _guarded(self, path: Path, plan: Plan, content: bytes | None, may_fix: bool = True) -> ModelReport:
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
            return ModelReport(str(path), tuple(target.name for target in plan.checker.targets), error=_cause(error))

    def _sampled(self, graph: Graph, plan: Plan, inputs: Path) -> tuple[Graph, Plan]:
        from onnxlint.pipeline.sampling import Sampling

        sampling = Sampling(inputs, graph, self._runtime)
        options = sampling.with_shapes(plan.options)
        shaped = graph if options is plan.options else Graph(graph.file, options.profile)
        return shaped, plan._replace(options=options, sampling=sampling)

    def _file(self, graph: Graph, plan: Plan, may_fix: bool) -> ModelReport:
        apply_named(graph)
        if plan.shape_source is not None:
            self._misfits.setdefault(plan.shape_source, []).append(graph.misfits)
        report = self._examine(graph, plan, self._log)
        fixed = self._fix(graph, plan, report) if plan.options.fix and may_fix and _can_check_fixes(plan) else None
        if not may_fix and any(finding.rewrites and finding.severity != "note" for finding in report.findings):
            report.notices.append("Not fixed, since it is where --fix writes another model of this run. Name it alone.")
        self._baselines.apply(report, graph.path, plan.options.baseline, [rule.id for rule in plan.checker.rules])
        if plan.options.sarif_fixes and not plan.options.fix and graph.path != IN_MEMORY:
            _add_patches(graph, plan, report, self._runtime)
        _let_go(graph, plan, report)
        if fixed is not None:
            _let_go(fixed, plan, report.final)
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
            report.problems.append(f"--fix did not finish: {_cause(error)}")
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
            _add_fusion(graph, plan, report)
        if log is not None:
            from onnxlint.confirm.from_log import explain

            self._report.log = explain(log, graph, report, plan.checker.rules) or self._report.log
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


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, OnnxlintError) else unexpected(error)


def _let_go(graph: Graph, plan: Plan, report: ModelReport) -> None:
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
        report.notices.append(f"The graph could not be drawn: {_cause(error)}")


def _add_patches(graph: Graph, plan: Plan, report: ModelReport, runtime: Runtime) -> None:
    from onnxlint.report.alerts import by_place

    for cause in by_place(report.findings):
        if any(fix.safety == "safe" for fix in cause.lead.rewrites):
            from onnxlint.fix.patches import byte_patches

            try:
                cause.lead.patch = byte_patches(graph, cause.lead, plan.options, runtime, plan.checker.rules) or ()
            except Exception as error:
                report.notices.append(f"No SARIF fix for {cause.lead.rule}: {_cause(error)}")


def _add_fusion(graph: Graph, plan: Plan, report: ModelReport) -> None:
    from onnxlint.analysis.fusion import predict
    from onnxlint.analysis.fusion.summary import summarize

    report.fusion, report.foreign_nodes = {}, {}
    for target in plan.checker.targets:
        fusion = predict(graph, target)
        report.fusion[target.name] = [[node.label for node in group.nodes] for group in fusion.groups]
        report.fusion_summaries[target.name] = summarize(graph, fusion)
        if fusion.regions:
            report.foreign_nodes[target.name] = [[n.label for n in region.nodes] for region in fusion.regions]
