"""Choose input sizes for a build when the user gave none."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnxlint.analysis.sizes import Dimension, accepted, dimensions
from onnxlint.analysis.sizes.named import completed, given_points, profile_of
from onnxlint.model.elements import Value
from onnxlint.model.graph import Graph
from onnxlint.model.profile import Profile, format_shapes

Range = tuple[int, int, int]


class _Guess(NamedTuple):
    """Min, opt and max for each kind of dynamic axis."""

    batch: Range
    image: Range
    other: Range


# The first two are true ranges, since the builder may treat an axis with one size as static. The others
# suit models that accept only some sizes, such as a batch of one or a fixed number of patches.
_GUESSES = (
    _Guess(batch=(1, 4, 16), image=(32, 64, 256), other=(1, 4, 16)),
    _Guess(batch=(1, 1, 2), image=(224, 224, 448), other=(64, 128, 256)),
    _Guess(batch=(1, 1, 1), image=(224, 224, 224), other=(3, 3, 3)),
    _Guess(batch=(1, 1, 1), image=(640, 640, 640), other=(80, 80, 80)),
    _Guess(batch=(1, 1, 1), image=(8, 8, 8), other=(1, 1, 1)),
)


def dynamic_inputs(graph: Graph) -> list[Value]:
    return [value for value in graph.inputs if not all(isinstance(dim, int) for dim in value.shape or ())]


def unbound_inputs(graph: Graph) -> list[Value]:
    """The dynamic inputs that the user's profile leaves out."""
    return [value for value in dynamic_inputs(graph) if value.name not in graph.profile.opt]


def profiles(graph: Graph) -> Iterator[Profile]:
    """Distinct profiles for every dynamic input: the user's, completed with one guess after another."""
    seen: list[Profile] = []
    for guess in _GUESSES:
        profile = _complete(graph, guess)
        if profile not in seen:
            seen.append(profile)
            yield profile


def _complete(graph: Graph, guess: _Guess) -> Profile:
    """A guess is moved to the nearest sizes that the model accepts."""
    given, points = graph.profile, given_points(graph) if graph.profile else [{}, {}, {}]
    sizes = accepted(graph) if unbound_inputs(graph) else None
    working = (sizes.joint or sizes.alone) if sizes else {}
    for position, point in enumerate(points):
        guessed = {each: _guess_for(each, guess)[position] for each in dimensions(graph) if each not in point}
        free = {each: working[each].nearest(size) for each, size in guessed.items() if each in working}
        points[position] = guessed | completed(graph, free | point)
    return given.completed_by(profile_of(graph, points))


def _guess_for(dimension: Dimension, guess: _Guess) -> Range:
    return {"batch": guess.batch, "image": guess.image}.get(dimension.kind, guess.other)


def shape_ranges(profile: Profile) -> dict[str, tuple[tuple[int, ...], ...]]:
    """A profile in the form that a `BuildRequest` takes."""
    return {name: (profile.min[name], profile.opt[name], profile.max[name]) for name in profile.opt}


def shape_flags(profile: Profile, names: Iterable[str] | None = None) -> list[str]:
    """The command-line flags that give a profile, or its entries for `names`."""
    wanted = list(profile.opt if names is None else names)
    low, usual, high = (
        format_shapes({name: profile.at(point)[name] for name in wanted}) for point in ("min", "opt", "max")
    )
    if low == high:
        return ["--shapes", usual] if wanted else []
    return ["--min-shapes", low, "--opt-shapes", usual, "--max-shapes", high]
