"""Dimensions, and arithmetic that goes on when one of them is not a number."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeAlias, cast

from onnxlint.model.limits import MAX_SIZE

Origin: TypeAlias = Literal["input", "data", "opaque"]
_NO_INPUTS: frozenset[str] = frozenset()
_MAX_FACTORS = 16
#: Enough for any message. With no limit, a chain of nodes over many inputs would take quadratic memory.
_MAX_INPUTS = 32


class Unknown:
    """A size that is not a number. Two of them compare equal only if they are sure to be the same size.

    It is a whole number times a product of symbols, which is enough to resolve the -1 of a Reshape.

    origin: "input" if giving the shapes of `inputs` would decide it; "data" if it depends on the values
        in a tensor, as after NonZero; "opaque" if it comes from an operator that we can't follow.
    inputs: the names of those inputs, or of some dozens if there are more.
    """

    __slots__ = ("factor", "inputs", "name", "nonnegative", "origin", "symbols")

    def __init__(
        self,
        symbols: tuple[int, ...],
        origin: Origin,
        inputs: frozenset[str] = _NO_INPUTS,
        *,
        factor: int = 1,
        name: str = "?",
        nonnegative: bool = True,
    ) -> None:
        self.symbols = symbols
        self.origin = origin
        self.inputs = inputs
        self.factor = factor
        self.name = name
        self.nonnegative = nonnegative

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unknown) and (self.symbols, self.factor) == (other.symbols, other.factor)

    def __hash__(self) -> int:
        return hash((self.symbols, str(self.factor)))  # str, because hash(-1) == hash(-2)

    def __repr__(self) -> str:
        return self.name


Dim: TypeAlias = int | Unknown
Shape: TypeAlias = tuple[Dim, ...]


class Derived(int):
    """A symbol that remembers how it was made, so that it can be worked out once the inputs have sizes."""

    operation: str
    parts: tuple[object, ...]


def symbol(key: object, origin: Origin, *, nonnegative: bool = True) -> Unknown:
    """An unknown that is equal to the others made from `key`, and to nothing else."""
    return Unknown((hash(key),), origin, nonnegative=nonnegative)


def _provenance(parts: Iterable[object]) -> tuple[Origin, frozenset[str]]:
    origin: Origin = "input"
    inputs = _NO_INPUTS
    for part in parts:
        if isinstance(part, Unknown):
            if len(inputs) < len(part.inputs) and (not inputs or len(part.inputs) >= _MAX_INPUTS):
                inputs = part.inputs
            elif len(inputs) < _MAX_INPUTS and not part.inputs <= inputs:
                inputs |= part.inputs
            if part.origin != "input" and origin != "data":
                origin = part.origin
    return origin, inputs


def derive(operation: str, *parts: object, nonnegative: bool = True) -> Unknown:
    """The result of an operation on `parts`, of which at least one is unknown."""
    key = Derived(hash((operation, *(part if isinstance(part, Unknown) else str(part) for part in parts))))
    key.operation, key.parts = operation, parts
    return Unknown((key,), *_provenance(parts), nonnegative=nonnegative)


def is_nonnegative(dim: Dim) -> bool:
    return dim.nonnegative if isinstance(dim, Unknown) else dim >= 0


def _terms(dim: Dim) -> tuple[int, tuple[int, ...]]:
    return (dim.factor, dim.symbols) if isinstance(dim, Unknown) else (dim, ())


def _held(number: int) -> int:
    return number if abs(number) <= MAX_SIZE else MAX_SIZE if number > 0 else -MAX_SIZE


def _monomial(factor: int, symbols: Iterable[int], a: Dim, b: Dim) -> Dim:
    factor = _held(factor)
    ordered = tuple(sorted(symbols))
    if not ordered or factor == 0:
        return factor
    if len(ordered) > _MAX_FACTORS:
        ordered = (hash(ordered),)
    nonnegative = is_nonnegative(a) and is_nonnegative(b)
    return Unknown(ordered, *_provenance((a, b)), factor=factor, nonnegative=nonnegative)


def mul(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):
        return _held(a * b)
    if a == 1 or b == 1:
        return b if a == 1 else a
    (factor_a, symbols_a), (factor_b, symbols_b) = _terms(a), _terms(b)
    return _monomial(factor_a * factor_b, symbols_a + symbols_b, a, b)


def add(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    if a == 0 or b == 0:
        return b if a == 0 else a
    (factor_a, symbols_a), (factor_b, symbols_b) = _terms(a), _terms(b)
    if symbols_a == symbols_b:
        return _monomial(factor_a + factor_b, symbols_a, a, b)
    return derive("add", *sorted((a, b), key=hash), nonnegative=is_nonnegative(a) and is_nonnegative(b))


def sub(a: Dim, b: Dim) -> Dim:
    return add(a, mul(b, -1))


def floordiv(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if b == 1:
        return a
    (factor_a, symbols_a), (factor_b, symbols_b) = _terms(a), _terms(b)
    left = list(symbols_a)
    for shared in symbols_b:
        if shared in left:
            left.remove(shared)
    if len(left) == len(symbols_a) - len(symbols_b) and factor_a % factor_b == 0:
        return _monomial(factor_a // factor_b, left, a, b)
    return derive("floordiv", a, b, nonnegative=is_nonnegative(a) and is_nonnegative(b))


def ceildiv(a: Dim, b: int) -> Dim:
    return floordiv(add(a, b - 1), b)


def volume(shape: Iterable[Dim]) -> Dim:
    """The product of the dimensions."""
    number = 1
    unknown: Dim = 1
    for dim in shape:
        if isinstance(dim, Unknown):
            unknown = mul(unknown, dim)
        else:
            number = _held(number * dim)
    return mul(unknown, number)


def as_size(dim: Dim) -> Dim:
    """`dim`, now known to be the length of an axis and so not negative."""
    if isinstance(dim, Unknown) and not dim.nonnegative:
        return Unknown(dim.symbols, dim.origin, dim.inputs, factor=dim.factor)
    return dim


def static(shape: Iterable[Dim] | None) -> tuple[int, ...] | None:
    """`shape` if all of it is numbers, else None."""
    if shape is None:
        return None
    dims = tuple(shape)
    for dim in dims:
        if not isinstance(dim, int):
            return None
    return cast("tuple[int, ...]", dims)


def format_shape(shape: Iterable[Dim] | None) -> str:
    return "of unknown rank" if shape is None else f"[{', '.join(map(str, shape))}]"
