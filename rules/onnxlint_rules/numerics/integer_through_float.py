from collections.abc import Iterator

from onnxlint.api import FLOATS, INTEGERS, Case, Context, Hit, Node, Rule, Value, kinds, note, rtx, trt, walks, warning
from onnxlint_rules.numerics._magnitude import EXACT_UP_TO, magnitude
from onnxlint_rules.numerics._narrowing import NAMES, REPORT, narrowings

ARITHMETIC = frozenset({"Add", "Clip", "Concat", "CumSum", "Div", "Max", "Min", "Mod", "Mul", "ReduceSum", "Sub"})
CARRIERS = kinds.PICKS | kinds.ROUNDINGS | ARITHMETIC | kinds.CASTS
PRODUCTS = frozenset({"Einsum", "MatMul"})

IN_RANGE = Case("With `--inputs`, if the samples stay small", note("result", "reported", trt(), rtx(), source=REPORT))


class IntegerThroughFloat(Rule):
    """Integers pass through a float type that is too narrow to hold them.

    ## Why

    BF16 holds every integer only up to 256, FP16 up to 2,048 and FP32 up to 16,777,216. A length or index that
    is cast to such a type, divided or added to, and cast back comes out rounded: in a speech model built with
    `--bf16`, a length of 1,500 became 1,504. Positions that go into a Sin or Cos suffer in the same way, since
    neighbours get the same encoding.

    With `--precision fp16` or `bf16` this holds for FP32 nodes too, on TensorRT up to 10.16, except for the
    arithmetic on shapes. Integers that the graph shows to be small enough aren't reported.
    """

    id = "integer-through-float"
    ops = kinds.CASTS
    claims = (warning("result", "reported", trt(), rtx(), source=REPORT),)
    cases = (IN_RANGE,)
    help = (
        "Keep lengths and indices in integers, with torch.div(a, b, rounding_mode='trunc') for a division. "
        "Otherwise keep these nodes in FP32 and build strongly typed."
    )

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        from_integer = node.data.dtype in INTEGERS or node.data.dtype == "bool"
        if not from_integer or node.result.dtype not in FLOATS or not (chain := _chain(node)):
            return
        floats = [step.result for step in chain[:-1]]
        declared = min((value.dtype or "float32" for value in floats), key=lambda name: EXACT_UP_TO.get(name, 2**53))
        # On the way to a Sin the values stop being whole, so only the positions themselves count.
        whole = floats if chain[-1].op in kinds.CASTS else floats[:1]
        largest = _largest(whole, ctx)
        options = narrowings(declared, ctx, flags_apply=not any(value.is_shape_tensor for value in floats))
        lossy = [option for option in options if _may_round(option.dtype, largest)]
        if lossy and largest is None and _fit_on_samples(whole, lossy[0].dtype, ctx):
            message = "it sends integers through floats. On your samples they are small enough to stay exact."
            yield Hit(node, message, IN_RANGE, related=chain[1:])
        elif lossy:
            size = "integers" if largest is None else f"integers up to {largest:,.0f}"
            use = "back to integers" if chain[-1].op in kinds.CASTS else f"into a {chain[-1].op}"
            claims = [
                option.claim._replace(caveat=f"{_exactness(option.dtype)} {option.claim.caveat}".strip())
                for option in lossy
            ]
            yield Hit(node, f"it sends {size} through floats and {use}.", claims, related=chain[1:])


def _fit_on_samples(values: list[Value], dtype: str, ctx: Context) -> bool:
    return all((known := ctx.ranges[value]) and known.peak <= EXACT_UP_TO[dtype] / 2 for value in values)


def _exactness(dtype: str) -> str:
    return f"{NAMES[dtype]} rounds those above {EXACT_UP_TO[dtype]:,}."


def _may_round(dtype: str, largest: float | None) -> bool:
    """Integers of unknown size are taken to fit FP32, but not a half type."""
    return dtype != "float32" if largest is None else largest > EXACT_UP_TO[dtype]


def _largest(values: list[Value], ctx: Context) -> float | None:
    bounds = [magnitude(value, ctx.graph) for value in values]
    return None if bounds[0] is None else max(bound for bound in bounds if bound is not None)


def _chain(cast: Node) -> list[Node]:
    """The shortest path from the cast to a cast back to integers, or to a Sin or Cos; empty if there is none."""
    path = next(walks.paths(cast.result, lambda node: node.result.dtype in FLOATS, _needs_integers, _carries), None)
    return [cast, *path] if path else []


def _needs_integers(node: Node) -> bool:
    return node.op in ("Sin", "Cos") or (node.op in kinds.CASTS and node.result.dtype in INTEGERS)


def _carries(node: Node, value: Value) -> bool:
    """Whether the node's result is still the integers, and not a blend of them with real-valued data."""
    if node.op in kinds.PICKS or node.op in kinds.CASTS:
        return True
    others = [operand for operand in node.operands if operand is not value]
    if node.op in PRODUCTS:  # only the outer product of positions and frequencies
        outer = node.op == "Einsum" or node.data.info.dim(-1) == 1
        return outer and not any(operand.info.from_data for operand in others)
    return node.op in CARRIERS and all(not other.info.from_data or _from_integers(other) for other in others)


def _from_integers(value: Value) -> bool:
    return walks.origin(value, lambda node: node.op in CARRIERS and node.result.dtype in FLOATS).dtype not in FLOATS
