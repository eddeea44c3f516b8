"""What the shape functions share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from onnxlint.model.dims import Dim, Origin, Shape, Unknown, derive, format_shape, static, symbol
from onnxlint.model.dtypes import BITS, INTEGERS, dtype_name
from onnxlint.model.elements import Node
from onnxlint.model.info import Info
from onnxlint.model.limits import MAX_SYMBOLIC_ELEMENTS

#: A node's inputs. An omitted one is `ABSENT`, and the list is padded with it.
Inputs: TypeAlias = list[Info]
#: One shape for all outputs, or a list with one for each.
Shapes: TypeAlias = Shape | list[Shape | None] | None
ShapeFunction: TypeAlias = Callable[[Node, Inputs], Shapes]

#: For each output, its element type or the position of the input that has it. The last entry repeats.
Types: TypeAlias = Sequence[str | int | None]
TypeFunction: TypeAlias = Callable[[Node, Inputs], Types]
Registration: TypeAlias = Callable[[ShapeFunction], ShapeFunction]
_Item = TypeVar("_Item")

ABSENT = Info(constant=True)
PADDING = [ABSENT] * 10


class Inference(NamedTuple):
    """How to infer one operator's outputs. Without `types`, output_types.py has them."""

    shapes: ShapeFunction
    types: Types | TypeFunction | None = None


INFERENCE: dict[str, Inference] = {}


class ConflictError(Exception):
    """The node can't accept these input shapes."""


class NotKnownError(Exception):
    """Too little is known about the inputs to give even a rank, or the node is malformed."""


def shapes_of(ops: str) -> Registration:
    """Register the shape function of these space-separated standard operators."""
    return partial(_register, ops, None)


def shape_function(ops: str, types: Types | TypeFunction = (0,)) -> Registration:
    """Register the shape function of these space-separated custom operators.

    An operator is "domain::Name", or a bare name for every domain, which is how TensorRT's parser goes.
    """
    if not isinstance(ops, str):
        raise TypeError('shape_function needs the names of operators, as in @shape_function("acme::Warp")')
    if not callable(types) and not (types and all(isinstance(each, int) or each in BITS for each in types)):
        raise TypeError(f'types must list element types or input positions, such as ["int32", 0], not {types!r}')
    return partial(_register, ops, types)


def _register(ops: str, types: Types | TypeFunction | None, function: ShapeFunction) -> ShapeFunction:
    INFERENCE.update(dict.fromkeys(ops.split(), Inference(function, types)))
    return function


def is_custom(op: str) -> bool:
    """Whether the operator was registered as one that ONNX doesn't define."""
    return op in INFERENCE and INFERENCE[op].types is not None


def required(node: Node, attribute: str) -> Any:
    if attribute not in node.attrs:
        raise NotKnownError
    return node.attrs[attribute]


def integer(node: Node, attribute: str, default: int | None = None) -> int:
    """An attribute that ONNX doesn't define, which may therefore be of any type."""
    found = node.attrs.get(attribute, default)
    if not isinstance(found, int):
        raise NotKnownError
    return found


def integers(node: Node, attribute: str) -> list[int]:
    found = node.attrs.get(attribute)
    if not isinstance(found, list) or not all(isinstance(item, int) for item in found):
        raise NotKnownError
    return found


def named_type(node: Node, attribute: str) -> str | None:
    code = node.attrs.get(attribute)
    return dtype_name(code) if isinstance(code, int) else None


def shape(info: Info, least_rank: int = 0) -> Shape:
    if info.shape is None or len(info.shape) < least_rank:
        raise NotKnownError
    return info.shape


def present(ins: Inputs) -> Inputs:
    return [info for info in ins if info is not ABSENT]


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ConflictError(f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank


def replaced(dims: Shape, axis: int, *new: Dim) -> Shape:
    return (*dims[:axis], *new, *dims[axis + 1 :])


def unknowns(info: Info, count: int, key: object = None, *, nonnegative: bool = True) -> Shape:
    """`count` sizes that the unknown contents of `info` decide."""
    origin: Origin = "data" if info.from_data else "opaque"
    return tuple(symbol((id(info), key, i), origin, nonnegative=nonnegative) for i in range(count))


def reals(info: Info) -> list[Any]:
    """A small tensor's elements, with `Unknown` for those that aren't known."""
    contents = info.contents
    if contents is not None:
        return list(contents.ravel().tolist())
    count = info.volume
    if not isinstance(count, int) or not 0 <= count <= MAX_SYMBOLIC_ELEMENTS:
        raise NotKnownError
    return list(unknowns(info, count, nonnegative=False))


def items(info: Info) -> list[Dim]:
    """The same for a tensor of sizes or axes."""
    if info.has_contents and info.dtype not in INTEGERS:
        raise NotKnownError
    return reals(info)


def first(elements: Sequence[_Item]) -> _Item:
    if not elements:
        raise NotKnownError
    return elements[0]


def listed(node: Node, attribute: str, info: Info) -> list[Dim] | None:
    """A list that is an attribute in old opsets and an input in new ones; None if it is neither."""
    return node.attrs.get(attribute) if info is ABSENT else items(info)


def numbers(dims: Iterable[Dim]) -> tuple[int, ...]:
    known = static(dims)
    if known is None:
        raise NotKnownError
    return known


def same(a: Dim, b: Dim, what: str) -> Dim:
    """Two sizes that must be equal, as the better known of them."""
    if isinstance(a, int) and isinstance(b, int) and a != b:
        raise ConflictError(f"{what} differ: {a} and {b}")
    return b if isinstance(a, Unknown) and isinstance(b, int) else a


def broadcast(a: Shape, b: Shape) -> Shape:
    if not b or a == b:
        return a
    rank = max(len(a), len(b))
    result: list[Dim] = []
    for x, y in zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True):
        if x == y or y == 1:
            result.append(x)
        elif x == 1:
            result.append(y)
        elif isinstance(x, Unknown) and isinstance(y, Unknown):
            result.append(derive("broadcast", *sorted((x, y), key=hash)))
        elif isinstance(x, int) and isinstance(y, int):
            raise ConflictError(f"shapes {format_shape(a)} and {format_shape(b)} don't broadcast")
        else:
            result.append(x if isinstance(x, int) else y)
    return tuple(result)
