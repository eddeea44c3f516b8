"""What onnxlint and its peer expect the builder to do."""

from __future__ import annotations

from collections.abc import Sequence

import onnxlint
from onnxlint.results.findings import Finding
from tools.scoreboard.cases import Case

PEER = "trtcheck"


def predicted_refusals(case: Case, targets: Sequence[str], shapes: bool) -> tuple[list[Finding], list[str]]:
    """The errors at stage parse or build, and whatever kept the linter from finishing."""
    smallest, usual, largest = (
        {name: points[index] for name, points in case.profile.items() if shapes} or None for index in range(3)
    )
    report = onnxlint.lint(case.path, targets, min_shapes=smallest, opt_shapes=usual, max_shapes=largest, isolated=True)
    (model,) = report.models
    errors = [f for f in model.findings if f.severity == "error" and f.stage in ("parse", "build")]
    return errors, [*filter(None, [model.error]), *model.problems, *report.problems]


def peer_blocks(case: Case) -> bool:
    """Whether trtcheck's verdict is "blocked". It models TensorRT 10.3 and takes no architecture."""
    import trtcheck

    try:
        return bool(trtcheck.analyze(case.path).verdict == trtcheck.Verdict.BLOCKED)
    except Exception:  # A file that it can't analyse is no prediction.
        return False
