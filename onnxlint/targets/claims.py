"""What is known about a hazard on a set of targets, and how we know it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from onnxlint.targets import Target, TargetSet, trt

Severity: TypeAlias = Literal["error", "warning", "note"]
Stage: TypeAlias = Literal["parse", "build", "run", "result", "speed"]
Evidence: TypeAlias = Literal["measured", "documented", "reported"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
SECOND_HAND = "our builds with TensorRT-RTX"
NOT_TRIED = "This was seen on TensorRT-RTX, and is untested on classic TensorRT."


class Claim(NamedTuple):
    """Make one with `error`, `warning` or `note`.

    source: the document or report that it rests on; not needed for what we measured.
    caveat: a sentence added to the finding's message, such as what happens there or why it isn't certain.
    """

    severity: Severity
    stage: Stage
    evidence: Evidence
    on: tuple[TargetSet, ...]
    source: str = ""
    caveat: str = ""

    def covers(self, target: Target) -> bool:
        return not self.on or any(targets.matches(target) for targets in self.on)


class Case(tuple[Claim, ...]):
    """The claims for one form of a hazard, under the name that the rule's page gives it."""

    name: str

    def __new__(cls, name: str, *claims: Claim) -> Case:
        case = super().__new__(cls, claims)
        case.name = name
        return case


def error(stage: Stage, evidence: Evidence, *on: TargetSet, source: str = "", caveat: str = "") -> Claim:
    """Known to fail on these targets; on all, if none is named."""
    return Claim("error", stage, evidence, on, source, caveat)


def warning(stage: Stage, evidence: Evidence, *on: TargetSet, source: str = "", caveat: str = "") -> Claim:
    """Likely to fail: carried over from another architecture or release, or dependent on data."""
    return Claim("warning", stage, evidence, on, source, caveat)


def note(stage: Stage, evidence: Evidence, *on: TargetSet, source: str = "", caveat: str = "") -> Claim:
    """A broad pattern or a guess. Text reports hide it unless asked."""
    return Claim("note", stage, evidence, on, source, caveat)


def carried_over(
    stage: Stage, *on: TargetSet, severity: Literal["warning", "note"] = "warning", caveat: str = ""
) -> Claim:
    """What TensorRT-RTX was seen to do, for classic TensorRT (all of it, if no targets are named).

    The two share a parser and much of a compiler. Still it is second-hand: never an error, and never "measured".
    """
    return Claim(severity, stage, "reported", on or (trt(),), SECOND_HAND, f"{NOT_TRIED} {caveat}".strip())


def assign(claims: tuple[Claim, ...], targets: Iterable[Target]) -> dict[Claim, list[Target]]:
    """Give each target to the first claim that covers it."""
    assigned: dict[Claim, list[Target]] = {}
    for target in targets:
        claim = next((claim for claim in claims if claim.covers(target)), None)
        if claim is not None:
            assigned.setdefault(claim, []).append(target)
    return assigned
