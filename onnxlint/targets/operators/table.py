"""Read the measured table of TensorRT-RTX, which `python -m tools.operator_tables` writes.

Each operator has rows headed by an outcome and a range of releases:

    "Mish": {"imported 1.4-": {}, "parse 1.4-": {"type 0": "bfloat16 bool"}}

"imported" says that the parser knows the name. "parse" and "build" list what is refused at that stage, as
features with their values. The features are:

    use             the ordinary use of the operator fails
    type 0,1        these inputs have this element type
    mixed 0,2       input 2 has another type than input 0; see `mismatch`
    supply 1        this input is "copied" from a constant, "computed" from one, or given at "runtime"
    attribute NAME  it has this value
    output          this optional output is present

Two more are known only of classic TensorRT, from checks.py:

    rank 1          this input has this rank
    blank 2         this optional input is listed with an empty name
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import TypeAlias

from onnxlint.targets import TargetSet, rtx

RTX_TABLE = Path(__file__).with_name("rtx.json")
MEASURED_KINDS = ("use", "type", "mixed", "supply", "attribute", "output")

Rows: TypeAlias = dict[str, dict[str, str]]


@cache
def rtx_rows() -> dict[str, Rows]:
    operators: dict[str, Rows] = json.loads(RTX_TABLE.read_bytes())["operators"]
    return operators


def read_heading(heading: str) -> tuple[str, TargetSet]:
    """A range with no end reaches the newest release that was measured, and carries forward."""
    outcome, releases = heading.split()
    return outcome, rtx(*releases.split("-"))


def mismatch(usual: str, odd: str) -> str:
    """The kind of difference between an input's type and that of its partners, as the table names it."""
    if "float" in usual and "float" in odd:
        return "wider" if odd == "float32" else "narrower"
    if "float" in usual:
        return "integer"
    return "float" if "float" in odd else "integers"
