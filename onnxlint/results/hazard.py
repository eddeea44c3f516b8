"""What a rule declares about its hazard, which is all that pages and reports know of it."""

import inspect
from collections.abc import Sequence
from typing import ClassVar

from onnxlint.targets.claims import Claim


class Hazard:
    """A subclass's docstring is its page: a one-line summary, then Markdown.

    id: the hazard's name, in lower case with hyphens. It never changes.
    claims: where the hazard is known. For each target the first claim that covers it applies, and the rule
        is skipped if none covers a chosen target.
    help: what to change, in the PyTorch source or the export.
    fixable: whether hits may carry fixes.
    """

    id: ClassVar[str]
    claims: ClassVar[Sequence[Claim]]
    help: ClassVar[str] = ""
    fixable: ClassVar[bool] = False

    @property
    def summary(self) -> str:
        return self._docstring.partition("\n")[0] or self.id

    @property
    def description(self) -> str:
        return self._docstring.partition("\n")[2].strip()

    @property
    def _docstring(self) -> str:
        return inspect.cleandoc(type(self).__doc__ or "")
