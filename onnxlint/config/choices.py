"""The choices that both flags and settings can make, and how each is spelled."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from onnxlint.errors import UsageError, did_you_mean
from onnxlint.model.profile import Profile
from onnxlint.results.reports import FailOn
from onnxlint.targets.claims import SEVERITIES, Severity

Word = TypeVar("Word", bound=str)

FAIL_ON: tuple[FailOn, ...] = (*SEVERITIES, "never")
PRECISIONS = ("fp32", "fp16", "bf16", "int8")
_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]+)?) *(?:(b)|([kmgt])(?:i?b)?)?")
_UNITS = "bkmgt"


@dataclass(frozen=True)
class Choices:
    """None means that the choice is left to the layer below."""

    targets: tuple[str, ...] | None = None
    profile: Profile | None = None
    precision: tuple[str, ...] | None = None
    memory_limit: int | None = None
    plugins: tuple[str, ...] | None = None
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    severity: Mapping[str, Severity] = field(default_factory=dict)
    fail_on: FailOn | None = None

    def over(self, below: Choices) -> Choices:
        """These choices, completed from `below`. Ignores add up, but a rule selected here is no longer ignored."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        still_ignored = [rule for rule in below.ignore if rule not in (self.select or ())]
        given |= {"ignore": (*still_ignored, *self.ignore), "severity": {**below.severity, **self.severity}}
        return replace(below, **given)


def words(given: str | Iterable[str]) -> tuple[str, ...]:
    """The entries of a list, of a comma list, or of a list of comma lists."""
    entries = [given] if isinstance(given, str) else given
    return tuple(word.strip() for entry in entries for word in entry.split(",") if word.strip())


def rule_ids(given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(word.lower().replace("_", "-") for word in words(given))


def one_of(word: str, choices: tuple[Word, ...], what: str) -> Word:
    for choice in choices:
        if choice == word.strip().lower():
            return choice
    raise UsageError(f"unknown {what} '{word}'; the choices are {', '.join(choices)}.{did_you_mean(word, choices)}")


def precisions(given: str | Iterable[str]) -> tuple[str, ...]:
    """The builder flags. "fp32" stands for none."""
    named = dict.fromkeys(one_of(word, PRECISIONS, "precision") for word in words(given))
    return tuple(name for name in named if name != "fp32")


def memory_size(text: str) -> int:
    """Bytes from "4GiB", "512M" or "1234B". As in trtexec, units are binary and a bare number is MiB."""
    match = _SIZE.fullmatch(text.strip().lower())
    size = int(float(match[1]) * 1024 ** _UNITS.index(match[2] or match[3] or "m")) if match else 0
    if size <= 0:
        raise UsageError(f"can't read the memory limit '{text}'; write a size such as 4GiB or 512M")
    return size
