"""What a log from another machine says went wrong."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

LogCause: TypeAlias = Literal[
    "graph", "profile", "workspace", "memory", "gpu", "engine-version", "plugin", "weights", "run", "unknown"
]


@dataclass(frozen=True)
class LogReport:
    """The answer of --from-log, which needs no model.

    cause: None for a log that shows no failure.
    summary, help: what went wrong, and the next step.
    error: TensorRT's own words.
    builder: the product, release and GPU that the log names.
    fails_run: it gives exit status 1, because no model's findings stand for this failure.
    """

    cause: LogCause | None
    summary: str
    help: str = ""
    error: str = ""
    builder: str = ""
    fails_run: bool = False

    @property
    def message(self) -> str:
        return f"{self.summary} The log says: {self.error}" if self.error else self.summary

    def __str__(self) -> str:
        """The whole answer, for the formats that give it one line."""
        cause = f"The log's cause is {self.cause}." if self.cause else ""
        return " ".join(filter(None, (cause, self.summary, self.help, self.error and f"The log says: {self.error}")))
