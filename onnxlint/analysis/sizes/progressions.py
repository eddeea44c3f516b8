"""Sum up a set of sizes as a least size, a step and a largest size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from onnxlint.model.tensors import Array

_LEAST_REPEATS = 3
_GRID = 512


class Progression(NamedTuple):
    """The sizes `least + k * step`, up to `most`."""

    least: int
    most: int | None = None
    step: int = 1

    def __contains__(self, size: object) -> bool:
        return bool(self.at_most(size) == size)

    @property
    def is_narrow(self) -> bool:
        """One size, or those that a stride rounds to one size."""
        return self.most is not None and self.most < 1.5 * self.least

    def at_most(self, size: Any) -> Any:
        """The nearest member below, or else the least."""
        return np.clip(size - (size - self.least) % self.step, self.least, self.most)

    def at_least(self, size: Any) -> Any:
        return self.at_most(size + self.step - 1)

    def nearest(self, size: int) -> int:
        return int(self.at_most(size + self.step // 2))

    @property
    def roundest(self) -> int:
        """Of a few sizes, the one that a model was likely made for."""
        return max(range(self.least, (self.most or self.least) + 1, self.step), key=lambda size: size & -size)

    def __str__(self) -> str:
        if self.least == self.most:
            return f"only {self.least:,}"
        rest = self.least % self.step
        form = "" if self.step == 1 else f"multiples of {self.step}" + (f", plus {rest}" if rest else "")
        start = "" if self.least == (rest or self.step) else f"from {self.least:,}"
        end = "" if self.most is None else f"{'' if start else 'up '}to {self.most:,}"
        return " ".join(filter(None, (form, start, end))) or "any size"


def fit(valid: Array) -> Progression | None:
    """The longest progression among the sizes at which `valid` is true. `valid[0]` is not read.

    Of about equally long ones it takes the multiples of the step, which is what a network is made for.
    """
    valid = np.r_[False, valid[1:]]
    starts = np.flatnonzero(valid[1:] & ~valid[:-1])[-9:]
    if not starts.size:
        return None
    periods = {int(period) for period in starts[-1] - starts[:-1]}
    steps = {1, *(step for period in periods for step in range(1, period + 1) if period % step == 0)}
    runs = [_longest(valid, step) for step in sorted(steps)]
    return max((run for run in runs if run[1].step == 1 or run[0] >= _LEAST_REPEATS), key=lambda run: run[0])[1]


def _longest(valid: Array, step: int) -> tuple[int, Progression]:
    """In each class of remainders, take the unbroken run that ends at its largest valid size."""
    table = np.r_[valid, np.zeros(-len(valid) % step, bool)].reshape(-1, step)
    rows = np.arange(len(table))[:, None]
    last = np.where(table, rows, -1).max(0)
    first = np.where(~table & (rows < last), rows, -1).max(0) + 1
    counts = last - first + 1
    rest = 0 if counts[0] >= max(1, counts.max() - 1) else int(counts.argmax())
    return int(counts[rest]), Progression(int(first[rest]) * step + rest, int(last[rest]) * step + rest, step)


def last_passing(passes: Callable[[Array], Any], low: int, high: int, step: int = 1) -> int | None:
    """Going up from `low`, which passes, the size before the first that fails. None if all pass up to `high`."""
    sizes = low + (np.geomspace(1, max(1, (high - low) // step), _GRID).astype(np.int64)) * step
    while (failing := np.flatnonzero(~np.broadcast_to(passes(sizes), sizes.shape))).size:
        low, high = int(sizes[failing[0] - 1]) if failing[0] else low, int(sizes[failing[0]])
        if high - low <= step:
            return low
        sizes = low + np.linspace(1, (high - low) // step, _GRID).astype(np.int64) * step
    return None
