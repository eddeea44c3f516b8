"""What comparing two models' outputs showed, and how a report says it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Drift(NamedTuple):
    """How far a rewrite moves an output, and how far the model's own quantization noise does.

    Each is a root mean square over the output's own, or for integers the share that changes.
    """

    moved: float
    noise: float

    def __str__(self) -> str:
        return f"{self.moved:.2%}, where the noise of the model's own quantization is {self.noise:.2%}"


class Comparison(NamedTuple):
    """method: what computed the outputs.

    differences: for each kind of values on which the rewrite held, the largest absolute difference in any output.
    sizes: those at which it held. untried: the sizes and values that were too much work, or that the original fails on.
    misses: where an unsafe rewrite did not hold.
    drift: for an unsafe rewrite of a quantized model, the largest on the first kind of values.
    """

    method: str
    differences: dict[str, float]
    sizes: tuple[str, ...]
    untried: tuple[str, ...] = ()
    misses: tuple[str, ...] = ()
    drift: Drift | None = None

    @property
    def difference(self) -> float:
        """On the first kind of values, since an absolute difference grows with the range."""
        return next(iter(self.differences.values()))

    @property
    def tried(self) -> str:
        values = ", ".join(f"{difference:.2g} on {name}" for name, difference in self.differences.items())
        sentences = [
            f"It held, with differences of up to {values}"
            + (f"; shapes: {', '.join(self.sizes)}." if self.sizes else ".")
        ]
        if self.drift:
            sentences.append(f"On {next(iter(self.differences))} the outputs move by {self.drift}.")
        if self.untried:
            sentences.append(f"Not tried: {', '.join(self.untried)}.")
        if self.misses:
            sentences.append(f"It did NOT hold {'; nor '.join(self.misses)}.")
        return " ".join(sentences)


def merged(comparisons: Sequence[Comparison]) -> Comparison:
    """One account of several rewrites: the largest differences, and the first one's misses that has any."""
    differences: dict[str, float] = {}
    for name, difference in (item for each in comparisons for item in each.differences.items()):
        differences[name] = max(difference, differences.get(name, 0))
    return Comparison(
        comparisons[0].method,
        differences,
        tuple(dict.fromkeys(size for each in comparisons for size in each.sizes)),
        tuple(dict.fromkeys(name for each in comparisons for name in each.untried)),
        next((each.misses for each in comparisons if each.misses), ()),
        max((each.drift for each in comparisons if each.drift), default=None),
    )
