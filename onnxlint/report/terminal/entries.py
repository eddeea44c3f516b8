"""The findings of a run. A cause that several models share is one entry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnxlint.report.causes import Cause, causes, fix_offer, others, outcome, shown
from onnxlint.report.targets import named
from onnxlint.report.terminal.page import MOST_NAMES, Page
from onnxlint.results.reports import ModelReport
from onnxlint.results.wording import count, listing, shorten
from onnxlint.targets.claims import SEVERITIES

MOST_KINDS = 3
_LONGEST_NAME = 60


class _Share(NamedTuple):
    """One model's share of an entry."""

    model: ModelReport
    cause: Cause

    @property
    def fails_everywhere(self) -> bool:
        errors = [each for each in self.cause.occurrences[0].findings if each.severity == "error"]
        return {target for each in errors for target in each.targets} == set(self.model.targets)


class Entries:
    """labels: what to call each model's path; empty if there is only one model."""

    def __init__(self, page: Page, labels: Mapping[str, str]) -> None:
        self._page, self._labels = page, labels
        self._helped: set[tuple[str, str]] = set()

    def add(self, models: Sequence[ModelReport], depth: int = 0) -> None:
        """The worst first. Where the targets are a guess, those that fail on all of them stand apart."""
        entries: dict[object, list[_Share]] = {}
        for number, model in enumerate(models):
            for cause in causes(shown(model.findings, self._page.view)):
                told = number if self._page.view.verbose else cause.occurrences[0].gist
                key = (cause.key, model.targets, told)
                entries.setdefault(key, []).append(_Share(model, cause))
        ordered = sorted(entries.values(), key=lambda shares: SEVERITIES.index(shares[0].cause.lead.severity))
        guessed = [shares for shares in ordered if shares[0].model.is_guess and not shares[0].fails_everywhere]
        certain = [shares for shares in ordered if not any(shares is each for each in guessed)]
        is_guess = depth == 0 and any(model.is_guess for model in models)
        for heading, section in (
            ("These fail on every target that was checked:", certain),
            ("The rest matters only if you ship to these targets, which are a guess since you named none:", guessed),
        ):
            if section and is_guess and (section is guessed or all(each[0].fails_everywhere for each in section)):
                self._page.gap()
                self._page.add(
                    0, heading if certain else heading.replace("The rest matters", "These matter"), style="title"
                )
            for shares in section:
                self._entry(shares, depth)

    def _entry(self, shares: Sequence[_Share], depth: int) -> None:
        """A run over several models gets the brief form, unless it is verbose."""
        page, (model, cause) = self._page, shares[0]
        lead, first = cause.lead, cause.occurrences[0]
        head, label = f"{lead.severity}[{lead.rule}]", self._labels.get(model.path) if depth == 0 else None
        is_brief = bool(label) and not page.view.verbose
        if is_brief:
            page.add(depth, head, first.fact, lead.severity)
            self._in_brief(shares, depth + 1)
        else:
            page.add(depth, head, f"{label}: {first.statement}" if label else first.statement, lead.severity)
            self._in_full(cause, depth + 1)
            for finding in first.findings:
                page.add(depth + 1, "on", f"{named(finding.targets, model.targets)}: {first.outlook(finding)}")
        if lead.help and (lead.rule, lead.help) not in self._helped:
            self._helped.add((lead.rule, lead.help))
            page.add(depth + 1, "help:", lead.help)
        if not is_brief:
            if offer := fix_offer(cause.occurrences):
                page.add(depth + 1, "fix:", offer)
            page.gap()

    def _in_brief(self, shares: Sequence[_Share], depth: int) -> None:
        page, (model, cause) = self._page, shares[0]
        listed = len(shares) if len(shares) <= MOST_NAMES + 2 else MOST_NAMES
        for share in shares[:listed]:
            page.add(depth, "", f"{self._labels[share.model.path]}: {self._place(share.cause)}".removesuffix(": "))
        if rest := [self._labels[share.model.path] for share in shares[listed:]]:
            page.add(depth, "also in:", ", ".join(rest))
        targets: dict[str, list[str]] = {}
        for finding in cause.occurrences[0].findings:
            targets.setdefault(outcome(finding), []).extend(finding.targets)
        told = "; on ".join(f"{named(each, model.targets)}: {what}" for what, each in targets.items())
        offers = {f.fix.safety for share in shares for each in share.cause.occurrences for f in each.findings if f.fix}
        flags = "--fix" + " --unsafe-fixes" * ("unsafe" in offers)
        page.add(depth, "on", f"{told}." + f" Try {flags}." * bool(offers))

    def _place(self, cause: Cause) -> str:
        lead, (first, *rest) = cause.lead, cause.occurrences
        node = first.name and f"{shorten(first.name, _LONGEST_NAME)} ({shorten(lead.op or 'tensor')})"
        line = lead.source and f"at {self._labels.get(lead.source.path, lead.source.path)}:{lead.source.line}"
        is_implied = not lead.module or first.name.startswith("/")  # TorchScript names a node for its module
        module = "" if is_implied else f"in {shorten(lead.module or '', _LONGEST_NAME)}"
        marks = " and ".join(sorted({mark for finding in first.findings for mark in finding.confirmation.values()}))
        parts = (node, line, module, f"and {len(rest):,} more" * bool(rest), marks and f"({marks} by a real build)")
        return " ".join(filter(None, parts))

    def _in_full(self, cause: Cause, depth: int) -> None:
        page, first = self._page, cause.occurrences[0]
        self._places(cause, depth)
        if first.companions:
            page.add(depth, "with:", listing(first.companions, page.most(MOST_NAMES)))
        if page.view.verbose:
            for each in cause.occurrences[1:]:
                page.add(depth, "also:", each.statement)
            return
        kinds = cause.kinds()
        examples = [kind[0] for kind in kinds[:MOST_KINDS]]
        for example in examples[1:]:
            page.add(depth, "also:", example.statement)
        if rest := [each for each in cause.occurrences if each not in examples]:
            page.add(depth, "also:", others(rest, MOST_NAMES))

    def _places(self, cause: Cause, depth: int) -> None:
        page, lead = self._page, cause.lead
        sources = list(dict.fromkeys(each.lead.source for each in cause.occurrences if each.lead.source))
        listed = sources[: page.most(MOST_NAMES)]
        for source in listed:
            page.add(depth, "at", f"{source.path}:{source.line}: {shorten(source.code)}")
        if len(sources) > len(listed):
            page.add(depth, "at", count(len(sources) - len(listed), "more line"))
        module = lead.module and f"in module {shorten(lead.module)}"
        recorded = lead.recorded_source and f"exported from {shorten(lead.recorded_source)}, which wasn't found here"
        if module or recorded:
            page.add(depth, "", ", ".join(filter(None, (module, recorded))))
