from collections.abc import Iterator

from onnxlint.api import (
    Claim,
    Context,
    Edit,
    Fix,
    Hit,
    Node,
    Rule,
    Value,
    carried_over,
    dtype_name,
    error,
    operators,
    trt,
)
from onnxlint_rules._evidence import HEADER, TRT_ISSUES
from onnxlint_rules.operators._nodes import parsed_type, takes_weights_path, with_features
from onnxlint_rules.structure._claims import AT_BUILD, AT_PARSE

TAKEN = frozenset({"bool", "int8", "int32", "int64", "float16", "bfloat16", "float32"})
VARIADIC = ("Concat", "Einsum", "Max", "Mean", "Min", "Sum")
WIDENINGS = (("float16", "float32"), ("bfloat16", "float32"), ("int32", "int64"))
ELEMENTWISE = ("Add", "Div", "Equal", "Greater", "Less", "Max", "Mean", "Min", "Mul", "Sub", "Sum")
STRONGLY_TYPED = error("parse", "reported", trt("11.0"), source="https://github.com/roboflow/rf-detr/pull/1454")
FLOAT_WIDTHS = (
    STRONGLY_TYPED,
    carried_over("parse", severity="note", caveat="Up to TensorRT 10.16 this matters only with --stronglyTyped."),
)


class MixedTypes(Rule):
    """Tensors that must have one type have two.

    ## Why

    TensorRT-RTX and TensorRT 11 take every type from the file and convert nothing. Earlier releases choose
    float precisions themselves, so a model that mixes FP16 and FP32 may have worked until an upgrade. From
    9.0, INT32 and INT64 are different types too.

    Such a graph is invalid ONNX. The TorchScript exporter writes one when PyTorch promotes types silently, as
    when an FP32 mask is added to FP16 scores. The first finding in the graph is the cause; later ones often
    follow from it.

    ## Builder message

    ```text
    ElementWiseOperation SUM must have same input types. But they are of types Float and Half.
    INormalizationLayer `input` and `scale` must have identical types.
    concat input tensors 0 and 3 have incompatible types Int64 and Int32
    ```

    ## Fix

    Safe, if the odd inputs are the narrower ones: they are cast up, as PyTorch does. A mix of integer types can't
    be run to compare the outputs, so there it needs `--unsafe-fixes`.
    """

    id = "mixed-types"
    ops = ("If", "Loop")
    claims = AT_PARSE
    help = (
        "Cast one of them, as in b.to(a.dtype), and create constants with dtype=x.dtype. The dynamo exporter "
        "inserts these casts itself."
    )
    fixable = True

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        reported = set()
        for node, feature, (first, position) in with_features(ctx, "mixed"):
            usual = node.input(first)
            for odd in node.inputs[position : None if node.op in VARIADIC else position + 1]:
                kind = usual and odd and node not in reported and _difference(usual, odd)
                if not (usual and odd and kind):
                    continue
                tried = f"{kind}-weights" if takes_weights_path(node, odd) else kind
                if measured := [c for c in operators.refusals(node.op, feature, tried) if c.severity == "error"]:
                    reported.add(node)
                    message = f"its inputs differ in type: {_both(usual, odd)}."
                    yield Hit(node, message, (*measured, *_classic(node, kind)), fixes=_fixes(node, usual, odd))
        yield from _int32_outputs(ctx)

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        bodies = list(node.bodies.values())
        if node.op == "If" and len(bodies) == 2 and node.data.tensor is None:
            pairs, what, measured = zip(bodies[0].outputs, bodies[1].outputs, strict=False), "branches return", AT_PARSE
            if node.data.dtype not in ("bool", None):
                claims = AT_BUILD[0], error("build", "documented", trt(), source=HEADER)
                yield Hit(
                    node, f"its condition is {node.data.dtype}; it must be bool.", claims, "Cast it with .bool()."
                )
        elif node.op == "Loop" and bodies:
            pairs, what, measured = (
                zip(bodies[0].inputs[2:], bodies[0].outputs[1:], strict=False),
                "state has",
                AT_BUILD,
            )
        else:
            return
        for first, second in pairs:
            if kind := _difference(first, second):
                yield Hit(node, f"its {what} two types: {_both(first, second)}.", (measured[0], *_classic(node, kind)))


def _difference(usual: Value, odd: Value) -> str | None:
    """The kind of mismatch. A type that TensorRT takes nowhere, or only in Q/DQ, is left to other rules."""
    types = parsed_type(usual) or "", parsed_type(odd) or ""
    return operators.mismatch(*types) if types[0] != types[1] and TAKEN.issuperset(types) else None


def _both(first: Value, second: Value) -> str:
    return f"{first.name} is {first.dtype} and {second.name} is {second.dtype}"


def _classic(node: Node, kind: str) -> tuple[Claim, ...]:
    if kind in ("wider", "narrower"):
        return FLOAT_WIDTHS
    releases = trt("9.0") if kind == "integers" else trt()  # before 9.0, INT64 is read as INT32
    if node.op in (*ELEMENTWISE, "If"):
        return (error("parse", "documented", releases, source=HEADER),)
    if node.op == "Concat" and kind == "integers":
        return (error("parse", "reported", releases, source=f"{TRT_ISSUES}/4268"),)
    return STRONGLY_TYPED, carried_over("parse", releases)


def _fixes(node: Node, usual: Value, odd: Value) -> list[Fix]:
    """Only a Cast that loses nothing, and leaves the type of the result as it is."""
    if (odd.dtype, usual.dtype) not in WIDENINGS:
        return []
    return [Fix("safe", f"Cast the {odd.dtype} inputs to {usual.dtype}", lambda: _widened(node, usual, odd))]


def _widened(node: Node, usual: Value, odd: Value) -> Edit:
    edit = Edit(node)
    inputs = [edit.cast(v, usual.dtype or "") if v and v.dtype == odd.dtype else v for v in node.inputs]
    edit.copy(node, inputs, node.outputs)
    return edit


def _int32_outputs(ctx: Context) -> Iterator[Hit]:
    """The parser overlooks a wrongly declared output, unless what it computed is INT32."""
    for value in ctx.graph.outputs:
        declared = value.declared and dtype_name(value.declared.tensor_type.elem_type)
        if value.dtype == "int32" and declared and declared != "int32":
            message = f"the model output {value.name} is int32, but is declared as {declared}."
            claims = AT_PARSE[0], carried_over("parse", trt("9.0"))
            yield Hit(value, message, claims, "Correct the declared type, or add a Cast.")
