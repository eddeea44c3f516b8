"""Settings of a confirming run. Kept free of heavy imports: every run loads this module."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ConfirmOptions:
    """How to find and drive the real builders."""

    pythons: tuple[str, ...] = ()
    """Other interpreters that have a builder. They are preferred to the running one."""

    trtexec: str | None = None
    """A trtexec program, preferred to the Python bindings for classic TensorRT."""

    timeout: float = 600
    """Seconds allowed for one build."""

    reduce_budget: float = 60
    """Seconds allowed for cutting one failure down to its nodes; 0 turns that off."""

    reproducer: Path | None = None
    """A folder for the reduced model and a bug report."""

    plugin_libraries: tuple[str, ...] = ()
    """Shared libraries to load before parsing."""

    shape_values: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Values of the model inputs that the builder treats as shape tensors."""

    def __post_init__(self) -> None:
        """As in `lint()`, a path may be a string, and one name will do for a list."""
        for name in ("pythons", "plugin_libraries"):
            given = getattr(self, name)
            names = [given] if isinstance(given, str | Path) else given
            object.__setattr__(self, name, tuple(map(str, names)))
        if self.reproducer is not None:
            object.__setattr__(self, "reproducer", Path(self.reproducer))
