"""Apply rewrites in rounds, keeping only those that pass every check, until the model is stable."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from onnxlint.check.edit import NotFixableError
from onnxlint.fix.apply import apply_edits
from onnxlint.fix.candidates import Candidate, Refusals, choose
from onnxlint.fix.checks import check_findings, check_valid
from onnxlint.fix.compare import Comparison, compare
from onnxlint.fix.region import cut_out
from onnxlint.model.elements import Node
from onnxlint.model.graph import Graph
from onnxlint.model.infer.evaluation import Evaluation
from onnxlint.model.protos import pb
from onnxlint.native.runtime import Runtime, UncheckedError
from onnxlint.native.samples import sample_sizes
from onnxlint.results.reports import ModelReport

MOST_ROUNDS = 20
#: Above this, only the rewritten regions are run.
MOST_WEIGHT_BYTES = 2**29


class Rounds:
    """graph, report: the model as it now is. whole: how its outputs compare with the original's, or why not."""

    def __init__(
        self,
        graph: Graph,
        report: ModelReport,
        relint: Callable[[Graph], ModelReport],
        runtime: Runtime,
        unsafe: bool,
        whole_model: bool = True,
    ) -> None:
        self.original = self.graph = graph
        self.report = report
        self.applied: list[Candidate] = []
        self.refusals: Refusals = {}
        self.whole: Comparison | str = ""
        self._relint = relint
        self._runtime = runtime
        self._unsafe = unsafe
        self._whole_model = whole_model

    def run(self) -> None:
        for _ in range(MOST_ROUNDS):
            candidates = choose(self.report, self._unsafe, self.refusals)
            if not candidates:
                return
            if not self._inline_calls(candidates):
                self._round(candidates)

    def _inline_calls(self, candidates: list[Candidate]) -> bool:
        """A function's body serves all its calls, so an edit inside one starts with inlining it."""
        inside = [c for c in candidates if not c.edit.conversion and any(node.call for node in c.edit.nodes)]
        functions = {key for candidate in inside for node in candidate.edit.nodes for key in _calls_around(node)}
        if not functions:
            return False
        try:
            inlined = self._runtime.call("inline", self.graph.proto.SerializeToString(), sorted(functions))
            graph = Graph(self.graph.file.with_proto(pb.ModelProto.FromString(inlined)), self.graph.profile)
            if any((call.domain, call.op_type) in functions for call in graph.calls):
                raise UncheckedError("it imports another opset than the model")
        except UncheckedError as error:
            for candidate in inside:
                candidate.refuse(self.refusals, f"its local function could not be inlined: {error}")
        else:
            self.graph, self.report = graph, self._relint(graph)
        return True

    def _round(self, candidates: list[Candidate]) -> None:
        base, base_report = self.graph, self.report
        sizes = sample_sizes(base)
        accepted: list[Candidate] = []
        pending = [[candidate for candidate in candidates if self._region_agrees(candidate, sizes)]]
        while pending:  # all at once if that works; if not, half at a time
            batch = pending.pop()
            try:
                if batch:
                    self._try(base, base_report, accepted + batch)
                accepted += batch
            except NotFixableError as error:
                if len(batch) == 1:
                    batch[0].refuse(self.refusals, str(error))
                else:
                    pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
        self.applied += accepted

    def _region_agrees(self, candidate: Candidate, sizes: list[Evaluation]) -> bool:
        edit, lossy = candidate.edit, candidate.fix.safety == "unsafe"
        if edit.conversion or not edit.equal_locally:
            return True
        try:
            for at in sizes[: 1 if lossy else None]:
                before, after = cut_out(self.graph, edit, at)
                found = compare(self._runtime, before, after, before.declared, lossy)
                candidate.comparison = max(found, candidate.comparison or found)
        except UncheckedError as error:
            candidate.unchecked_because = str(error)
        except (NotFixableError, ValueError) as error:  # protobuf raises ValueError for a name that isn't UTF-8
            candidate.refuse(self.refusals, str(error))
            return False
        return True

    def _try(self, base: Graph, base_report: ModelReport, batch: list[Candidate]) -> None:
        """Make `graph` the result of these edits on `base`, or raise `NotFixableError`."""
        edits = [candidate.edit for candidate in batch]
        try:
            graph = apply_edits(base, edits)
        except ValueError as error:
            raise NotFixableError(f"it could not be written into the model: {error}") from None
        check_valid(self._runtime, base, graph, same_interface=not any(edit.conversion for edit in edits))
        report = self._relint(graph)
        check_findings(base, base_report, report, [finding for candidate in batch for finding in candidate.findings])
        lossy = any(candidate.fix.safety == "unsafe" for candidate in (*self.applied, *batch))
        whole = self._compare_whole(graph, lossy)
        for candidate in batch:
            if candidate.comparison is None and isinstance(whole, Comparison):
                candidate.comparison = whole._replace(method=f"{whole.method}, whole model")
            elif candidate.comparison is None:
                candidate.unchecked_because = candidate.unchecked_because or str(whole)
                if not self._unsafe:
                    raise NotFixableError(
                        f"its outputs could not be checked ({candidate.unchecked_because}); "
                        "--unsafe-fixes applies it all the same"
                    )
        self.graph, self.report, self.whole = graph, report, whole

    @cached_property
    def _original_sizes(self) -> list[Evaluation]:
        return sample_sizes(self.original)

    def _compare_whole(self, graph: Graph, lossy: bool) -> Comparison | str:
        if not self._whole_model:
            return "only regions are compared"
        if sum(tensor.nbytes for tensor in self.original.stored_tensors()) > MOST_WEIGHT_BYTES:
            return f"the model has over {MOST_WEIGHT_BYTES >> 20} MiB of weights"
        if any(op.startswith(("Random", "Bernoulli", "Multinomial")) for op in self.original.ops):
            return "the model draws random numbers"
        reason = "no input shapes were found that the model accepts; pass --shapes"
        for at in self._original_sizes:
            try:
                return compare(self._runtime, self.original, graph, at, lossy)
            except UncheckedError as error:
                reason = str(error)
        return reason


def _calls_around(node: Node) -> list[tuple[str, str]]:
    return [(node.call.domain, node.call.op_type), *_calls_around(node.call)] if node.call else []
