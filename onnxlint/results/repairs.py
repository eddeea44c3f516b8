"""What --fix did to one model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from onnxlint.results.reports import ModelReport


class Applied(NamedTuple):
    """A rewrite that passed its checks. `difference` is the largest that `checked_with` found in any output.

    tried: the values and shapes on which it held, did not hold, or was not tried. `difference` is for the first.
    """

    rule: str
    nodes: tuple[str, ...]
    safety: str
    summary: str
    caveat: str
    difference: float | None
    checked_with: str
    tried: str = ""


class Declined(NamedTuple):
    rule: str
    nodes: tuple[str, ...]
    summary: str
    reason: str


@dataclass
class Repair:
    """written: the path of the fixed model; None if nothing changed, or with --diff.

    tail: the path of the rest, if the model was cut.
    result: the report for the written model.
    whole_model: what comparing the outputs of the whole fixed model with the original's showed.
    diff: with --diff, the changes as a unified diff of node listings.
    notices: the other files that were moved, removed or replaced. The model's report has these too.
    """

    applied: list[Applied] = field(default_factory=list)
    declined: list[Declined] = field(default_factory=list)
    written: str | None = None
    result: ModelReport | None = None
    whole_model: str = ""
    diff: str = ""
    notices: list[str] = field(default_factory=list)
    tail: str | None = None

    @property
    def files(self) -> list[str]:
        """The models that were written."""
        return [path for path in (self.written, self.tail) if path]

    def to_json(self) -> dict[str, Any]:
        """Everything but `result`."""
        return {
            "written": self.written,
            "tail": self.tail,
            "applied": [entry._asdict() for entry in self.applied],
            "declined": [entry._asdict() for entry in self.declined],
            "whole_model": self.whole_model,
            "diff": self.diff,
        }
