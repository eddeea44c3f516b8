"""What a rewrite must pass. Each check raises `NotFixableError` with the reason if it doesn't."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from onnxlint.check.edit import NotFixableError
from onnxlint.fix.walk import all_tensors
from onnxlint.model.graph import Graph
from onnxlint.model.protos import pb
from onnxlint.native.runtime import Runtime, UncheckedError
from onnxlint.results.findings import Finding
from onnxlint.results.reports import ModelReport


def _complaints(runtime: Runtime, graph: Graph) -> list[str | None]:
    if _complaints not in graph.cache:
        model = pb.ModelProto()
        model.CopyFrom(graph.proto)
        for tensor in all_tensors(model):
            if tensor.external_data:
                tensor.data_location = pb.TensorProto.EXTERNAL
                del tensor.external_data[:]
                tensor.external_data.add(key="location", value="#held")  # the checker opens no file for "#"
        try:
            graph.cache[_complaints] = runtime.call("check", model.SerializeToString())
        except UncheckedError as error:
            graph.cache[_complaints] = [str(error)] * 2
    complaints: list[str | None] = graph.cache[_complaints]
    return complaints


def check_valid(runtime: Runtime, before: Graph, after: Graph, same_interface: bool) -> None:
    """It passes each level of onnx's checker that the original passes, and has the same inputs and outputs."""
    if len(after.defects) > len(before.defects):
        raise NotFixableError(f"it would leave '{after.defects[0].value.name}' {after.defects[0].kind}")
    for level, complaint in enumerate(_complaints(runtime, after)):
        if complaint and not _complaints(runtime, before)[level]:
            raise NotFixableError(f"the result is not valid ONNX: {' '.join(complaint.split())[:300]}")
    old, new = before.proto.graph, after.proto.graph
    if same_interface and (old.input != new.input or old.output != new.output):
        raise NotFixableError("it would change the model's inputs or outputs")


def _errors(findings: Collection[Finding]) -> Counter[tuple[str, str]]:
    return Counter((f.rule, target) for f in findings if f.severity == "error" for target in f.targets)


def _count(report: ModelReport, rule: str) -> int:
    return sum(len(f.targets) for f in report.findings if f.rule == rule and f.severity != "note")


def check_findings(graph: Graph, before: ModelReport, after: ModelReport, fixed: Collection[Finding]) -> None:
    """The findings are gone, and no chosen target has a new error."""
    if len(after.problems) > len(before.problems):
        raise NotFixableError(f"the result could not be linted: {after.problems[-1]}")
    left = {(f.rule, f.node_path, f.message, t) for f in after.findings if f.severity != "note" for t in f.targets}
    for finding in fixed:
        stays = any((finding.rule, finding.node_path, finding.message, t) in left for t in finding.targets)
        if stays or _count(after, finding.rule) >= _count(before, finding.rule):
            raise NotFixableError(f"the finding would remain on {', '.join(finding.targets)}")
    # A node whose inputs were unknown before may only now be seen to be at fault. The rewrite didn't cause that.
    unseen = {node.path for node in graph.nodes if any(v.dtype is None or v.shape is None for v in node.operands)}
    old, new = ([f for f in report.findings if f.node_path not in unseen] for report in (before, after))
    for rule, target in _errors(new) - _errors(old):
        raise NotFixableError(f"it would cause the error {rule} on {target}")
