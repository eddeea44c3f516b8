"""The data from which the page's scripts draw one model: its graph, and its tensors' ranges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from onnxlint.model.dtypes import FLOAT16_MAX
from onnxlint.report.causes import Cause
from onnxlint.report.html.colourings import colourings
from onnxlint.report.html.folding import fold
from onnxlint.results.findings import Finding
from onnxlint.results.outline import Outline
from onnxlint.results.reports import ModelReport
from onnxlint.results.wording import plain, shorten

_LONGEST_TEXT = 500


class Drawing:
    """What is drawn of one model, whose causes are listed in this order."""

    def __init__(self, model: ModelReport, causes: Sequence[Cause]) -> None:
        self._model, self._causes = model, causes
        self._outline = model.outline or Outline((), {}, 0)
        self._places: dict[int, list[int]] = {}
        self._makers: dict[str, int] = {}
        for number, box in enumerate(self._outline.boxes):
            for finding in box.findings:
                self._places.setdefault(id(finding), []).append(number)
            for name, _ in box.tensors:
                self._makers.setdefault(name, number)

    def box_of(self, finding: Finding) -> int | None:
        return next(iter(self._places.get(id(finding), ())), None)

    def maker_of(self, tensor: str) -> int | None:
        return self._makers.get(tensor)

    def data(self) -> Any:
        marks = [(cause, self._boxes_of(cause)) for cause in self._causes]
        boxes = [(b.role, b.name, b.op, ".".join(b.module), b.tensors, b.sources) for b in self._outline.boxes]
        ranges = [
            (each.tensor, each.dtype, _number(each.low), _number(each.high), self.maker_of(each.tensor))
            for each in self._model.ranges
        ]
        data = {
            "boxes": boxes,
            "tree": fold(self._outline.boxes),
            "causes": [(cause.lead.severity, cause.lead.rule, numbers) for cause, numbers in marks],
            "colourings": list(colourings(self._model, self._outline, marks)),
            "ranges": ranges,
            "limit": FLOAT16_MAX,
        }
        return _harmless(data)

    def _boxes_of(self, cause: Cause) -> list[int]:
        findings = (finding for each in cause.occurrences for finding in each.findings)
        return list(dict.fromkeys(box for finding in findings for box in self._places.get(id(finding), ())))


def _number(value: float) -> float | str:
    """JSON has no infinity, but JavaScript reads one from a string."""
    return float(f"{value:.6g}") if math.isfinite(value) else "-Infinity" if value < 0 else "Infinity"


def _harmless(data: Any) -> Any:
    if isinstance(data, str):
        return plain(shorten(data, _LONGEST_TEXT))
    if isinstance(data, dict):
        return {key: _harmless(value) for key, value in data.items()}
    return [_harmless(each) for each in data] if isinstance(data, list | tuple) else data
