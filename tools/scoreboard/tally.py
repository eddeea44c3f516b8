"""Count agreement between predictions and verdicts, and print it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from onnxlint.results.findings import Finding
from tools.scoreboard.predictions import PEER
from tools.scoreboard.verdicts import Verdict

EXCERPT = 200


@dataclass
class Score:
    caught: int = 0
    missed: int = 0
    false: int = 0

    def add(self, refused: bool, predicted: bool) -> None:
        self.caught += refused and predicted
        self.missed += refused and not predicted
        self.false += predicted and not refused

    def cells(self) -> list[str]:
        return [share(self.caught, self.caught + self.missed), share(self.caught, self.caught + self.false)]


@dataclass
class Tally:
    """The results of one corpus on one target."""

    ours: Score = field(default_factory=Score)
    peer: Score = field(default_factory=Score)
    judged: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)
    located: int = 0
    elsewhere: list[str] = field(default_factory=list)

    def add(self, name: str, verdict: Verdict, errors: Sequence[Finding], peer_blocks: bool) -> None:
        if not verdict.counts:
            self.left_out[verdict.outcome] += 1
            return
        self.judged += 1
        self.ours.add(verdict.refused, bool(errors))
        self.peer.add(verdict.refused, peer_blocks)
        if verdict.refused and not errors:
            self.disagreements.append(f"missed {name}: {verdict.outcome} {verdict.op} {verdict.error[:EXCERPT]}")
        elif errors and not verdict.refused:
            first = errors[0]
            self.disagreements.append(f"false  {name}: {first.rule} at {first.op}: {first.message[:EXCERPT]}")
        elif errors and verdict.op:
            self._locate(name, verdict, errors)

    def _locate(self, name: str, verdict: Verdict, errors: Sequence[Finding]) -> None:
        """The parser names the node that it stopped at; of a nameless one it gives only the operator."""
        blamed = verdict.node
        if any(blamed in (f.node, *f.related) if blamed else f.op == verdict.op for f in errors):
            self.located += 1
        else:
            ours = f"{errors[0].rule} at {errors[0].op} {errors[0].node}"
            self.elsewhere.append(f"node   {name}: {ours}; the parser stopped at {verdict.op} {blamed}")


def table(tallies: Mapping[str, Tally], with_peer: bool) -> Iterator[str]:
    """A Markdown table with one row for each target."""
    header = ["Target", "Cases", "Refused", "Recall", "Precision", "Missed", "False", "Same node"]
    header += [f"{PEER} recall", f"{PEER} precision"] * with_peer
    rows = [[*header, "Left out"]]
    for target, tally in tallies.items():
        ours = tally.ours
        row = [target, str(tally.judged), str(ours.caught + ours.missed), *ours.cells()]
        row += [str(ours.missed), str(ours.false), share(tally.located, tally.located + len(tally.elsewhere))]
        row += tally.peer.cells() * with_peer
        rows.append([*row, ", ".join(f"{n} {why}" for why, n in sorted(tally.left_out.items())) or "0"])
    return markdown(rows)


def markdown(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table with aligned columns, whose first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"


def disagreements(tallies: Mapping[str, Tally], with_nodes: bool) -> Iterator[str]:
    """Each disagreement once, with the targets that have it."""
    targets: dict[str, list[str]] = {}
    for target, tally in tallies.items():
        for line in (*tally.disagreements, *(tally.elsewhere if with_nodes else ())):
            targets.setdefault(line, []).append(target)
    for line, names in sorted(targets.items()):
        yield f"{line} [{'all' if len(names) == len(tallies) else ' '.join(names)}]"


def share(part: int, whole: int) -> str:
    """Rounded down, so that 100.0% means all."""
    return f"{1000 * part // whole / 10:.1f}%" if whole else "-"
