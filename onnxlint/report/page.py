"""Lines for a terminal. All text passes through here, so nothing from a model can act as a control sequence."""

from __future__ import annotations

import re
import textwrap

from onnxlint.report import View
from onnxlint.results.wording import plain, shorten

_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "1;31", "32", "1;33", "36"
_STYLES = {"title": _BOLD, "label": _DIM, "note": _CYAN, "unknown": _CYAN}
_STYLES |= dict.fromkeys(("error", "fails", "failed", "crashed", "removed"), _RED)
_STYLES |= dict.fromkeys(("warning", "risky", "timeout", "skipped"), _YELLOW)
_STYLES |= dict.fromkeys(("clean", "built", "added"), _GREEN)
_LONGEST_LINE = 4_000


class Page:
    def __init__(self, view: View) -> None:
        self.view = view
        self._lines: list[str] = []

    def add(self, depth: int, head: str, rest: str = "", style: str = "label") -> None:
        """A line that starts with `head` in this style."""
        head, rest = plain(head), plain(rest if self.view.verbose else shorten(rest, _LONGEST_LINE))
        line = "  " * depth + " ".join(filter(None, (head, rest)))
        line = re.sub(r"^( *)::", r"\1\\x3a:", line)  # GitHub would take it for a workflow command
        lines = [line]
        if 0 < self.view.width < len(line):
            indent = "  " * (depth + 2)
            lines = textwrap.wrap(
                line, self.view.width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
        if self.view.color and head and style in _STYLES:
            lines[0] = lines[0].replace(head, f"\x1b[{_STYLES[style]}m{head}\x1b[0m", 1)
        self._lines += lines

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def __str__(self) -> str:
        return "\n".join(self._lines).rstrip("\n") + "\n"
