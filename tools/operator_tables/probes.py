"""The changes tried on each specimen. onnxlint/targets/operators/table.py explains the names of the features."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace

import onnx

from onnxlint.targets.operators.table import mismatch
from tools.operator_tables.catalog import ATTRIBUTES
from tools.operator_tables.specimen import Specimen, Supply

Feature = tuple[str, str]
Probe = tuple[Feature, Specimen]

# The parser turns float64 into float32, and the other types that it has are for Cast and Q/DQ only.
ELEMENT_TYPES = ("float32", "float16", "bfloat16", "int8", "int32", "int64", "bool")
# The type of an input's partners, and its own: one pair for each kind of mismatch.
MISMATCHES = (
    ("float32", "float16"),
    ("float16", "float32"),
    ("int64", "int32"),
    ("float32", "int64"),
    ("int64", "float32"),
)
SUPPLIES: tuple[Supply, ...] = ("copied", "computed", "runtime")


def probes(specimen: Specimen) -> Iterator[Probe]:
    for group in _type_groups(specimen):
        for dtype in ELEMENT_TYPES:
            retyped = specimen.changed(group, dtype=dtype)
            first = specimen.operands[group[0]]
            if dtype == "int8" and first and first.dtype == "float32":
                # An int8 constant or model input is refused for what it is, whichever operator reads it.
                retyped = retyped.changed(group, supply="cast")
            yield (_type_feature(group), dtype), retyped
    for index, operand in enumerate(specimen.operands):
        if operand and operand.supply == "stored":
            for supply in SUPPLIES:
                yield (f"supply {index}", supply), specimen.changed([index], supply=supply)
    for name, values in ATTRIBUTES.get(specimen.op, {}).items():
        for value in values:
            attributes = {**specimen.attributes, name: value}
            yield (f"attribute {name}", str(value)), replace(specimen, attributes=attributes)
    for index in range(len(specimen.outputs), len(specimen.schema.outputs) if onnx.defs.has(specimen.op) else 0):
        yield ("output", str(index)), replace(specimen, outputs=(*specimen.outputs, index))


def mismatches(specimen: Specimen, refused: Container[Feature]) -> Iterator[Probe]:
    """Give one input another type than its partners, unless something else about that is `refused` already.

    Weights often take another path through the parser than tensors do, so both are tried.
    """
    for group in _type_groups(specimen):
        first = specimen.operands[group[0]]
        for usual, odd in MISMATCHES:
            # Sizes and axes are integers, so mixing floats into them says nothing about mixing.
            for_sizes = first and first.supply == "stored" and specimen.op != "Range"
            if (_type_feature(group), usual) in refused or (for_sizes and "float32" in (usual, odd)):
                continue
            for index in group[1:]:
                mixed = specimen.changed(group, dtype=usual).changed([index], dtype=odd)
                name, kind = f"mixed {group[0]},{index}", mismatch(usual, odd)
                yield (name, f"{kind}-weights"), mixed.changed([index], supply="stored")
                if (f"supply {index}", "runtime") not in refused:
                    yield (name, kind), mixed.changed([index], supply="runtime")


def _type_feature(group: list[int]) -> str:
    return f"type {','.join(map(str, group))}"


def _type_groups(specimen: Specimen) -> list[list[int]]:
    """The inputs that change type together: those of one type variable, and all those that hold data."""
    if not onnx.defs.has(specimen.op):  # a retired operator
        return [[0]]
    formals = specimen.schema.inputs
    variables = {constraint.type_param_str for constraint in specimen.schema.type_constraints}
    groups: dict[str, list[int]] = {}
    for index, operand in enumerate(specimen.operands):
        variable = formals[min(index, len(formals) - 1)].type_str
        if operand and variable in variables:
            holds_data = operand.dtype == "float32" and (specimen.op, index) != ("Dropout", 1)
            groups.setdefault("data" if holds_data else variable, []).append(index)
    return list(groups.values())
