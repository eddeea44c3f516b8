"""Fail any test in which a built-in rule makes a claim that its page doesn't show."""

from functools import cache

import pytest

from onnxlint.check.checker import Checker
from onnxlint.check.registry import BUILT_IN
from onnxlint.targets import Target
from onnxlint.targets.architectures import ARCHITECTURES
from onnxlint.targets.claims import assign
from onnxlint.targets.releases import RELEASES

TARGETS = [
    Target(sm, product, release, dla)
    for product, releases in RELEASES.items()
    for release in releases
    for sm in ARCHITECTURES
    for dla in ((False, True) if sm == 87 else (False,))
]


@cache
def rows(claims):
    """What the claims say of each target. A caveat may be filled in with a model's numbers, so it doesn't count."""
    assigned = assign(claims, TARGETS).items()
    return {(target.name, *claim._replace(on=(), caveat="")) for claim, targets in assigned for target in targets}


@cache
def undeclared(rule_class, claims):
    """The first thing that these claims say of a target and that no case of the rule says, if any."""
    cases = _cases(rule_class)
    return None if claims in cases else min(rows(claims).difference(*map(rows, cases)), default=None)


@cache
def _cases(rule_class):
    return set(rule_class().all_cases())


def watch(monkeypatch):
    findings = Checker._findings

    def watched(self, rule, hit):
        is_built_in = type(rule).__module__.startswith(BUILT_IN)
        if is_built_in and (hit.claims is not None or not rule.claims):
            row = "no claims" if hit.claims is None else undeclared(type(rule), tuple(hit.claims))
            if row:
                pytest.fail(f"{rule.id} reports {row}, which it doesn't declare. Add a Case to its `cases`.")
        return findings(self, rule, hit)

    monkeypatch.setattr(Checker, "_findings", watched)
