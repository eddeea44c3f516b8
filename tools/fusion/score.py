"""Score the predicted kernels and activation memory against TensorRT-RTX's build log."""

import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import onnx

from onnxlint.analysis.fusion import Fusion, activation_memory, predict
from onnxlint.confirm.session import BuilderSession, BuilderUnavailable
from onnxlint.model.elements import Node
from onnxlint.model.graph import Graph
from onnxlint.model.profile import Profile
from onnxlint.targets.releases import parse_release
from onnxlint.targets.target import Target
from tools.fusion.excerpt import with_types
from tools.fusion.mutation import can_mutate, quantized
from tools.fusion.truth import Truth, measure_once

MIB = 1 << 20
#: Below this, the builder's fixed workspace is much of the total, and any estimate looks good.
LARGE = 32 * MIB


@dataclass(frozen=True)
class Pair:
    """A producer and its consumer, both named in the log, and whether they share a kernel."""

    producer: Node
    consumer: Node
    logged: bool
    predicted: bool


@dataclass(frozen=True)
class Score:
    name: str
    pairs: list[Pair]
    estimated_memory: int
    logged_memory: int

    @property
    def memory_error(self) -> float:
        return (self.estimated_memory - self.logged_memory) / max(self.logged_memory, 1)


def pairs_of(graph: Graph, fusion: Fusion, kernels: Sequence[Sequence[str]]) -> Iterator[Pair]:
    """A node can be logged in several kernels. A pair shares a kernel if any of them has both."""
    listed: dict[str, set[int]] = {}
    for number, kernel in enumerate(kernels):
        for name in kernel:
            listed.setdefault(name, set()).add(number)
    for producer, consumer in dict.fromkeys(graph.nx.edges()):
        if producer.name in listed and consumer.name in listed:
            logged = not listed[producer.name].isdisjoint(listed[consumer.name])
            group = fusion.group_of(producer)
            yield Pair(producer, consumer, logged, group is not None and group is fusion.group_of(consumer))


def score(path: Path, truth: Truth, target: Target) -> Score:
    low, usual, high = ({name: three[point] for name, three in truth.shapes.items()} for point in range(3))
    graph = Graph.load(path, Profile.parse(None, low, usual, high))
    pairs = list(pairs_of(graph, predict(graph, target), truth.kernels))
    return Score(path.name, pairs, activation_memory(graph, target).peak, truth.activation_memory)


def _quantized_copies(paths: Sequence[Path], folder: Path) -> Iterator[Path]:
    for path in paths:
        if can_mutate(model := onnx.load(path)):
            onnx.save(quantized(with_types(model)), folder / path.name)
            yield folder / path.name


def _share_right(pairs: Sequence[Pair]) -> str:
    right = sum(pair.logged == pair.predicted for pair in pairs)
    return f"{right / len(pairs):6.1%} of {len(pairs):4} pairs" if pairs else "no pairs".rjust(20)


def _summary(scores: Sequence[Score]) -> Iterator[str]:
    pairs = [pair for one in scores for pair in one.pairs]
    fused = sum(pair.logged for pair in pairs) / max(len(pairs), 1)
    yield f"fusion: {_share_right(pairs).strip()} in {len(scores)} models; fusing everything scores {fused:.1%}"
    large = [one for one in scores if one.logged_memory > LARGE]
    for title, subset in (("all", scores), (f"above {LARGE // MIB} MiB", large)):
        if errors := sorted((one.memory_error for one in subset), key=abs):
            median = statistics.median(map(abs, errors))
            yield f"memory, {title}: median error {median:.0%}, worst {errors[-1]:+.0%}, in {len(errors)} models"


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sm", default=89, show_default=True, help="The architecture to build for.")
@click.option("--python", help="The interpreter that has the builder. By default, this one.")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keep the builder's answers here.")
@click.option("--int8", is_flag=True, help="Score copies with Q/DQ on every convolution and product.")
@click.option("--models", "per_model", is_flag=True, help="Print each model's figures.")
@click.option("--misses", is_flag=True, help="Print each pair that is predicted wrongly.")
def main(
    folders: Sequence[Path], sm: int, python: str | None, cache: Path | None, int8: bool, per_model: bool, misses: bool
) -> None:
    """Score the predicted kernels and activation memory on the models in each of FOLDERS."""
    with BuilderSession(python) as session, tempfile.TemporaryDirectory() as scratch:
        try:
            target = Target(sm, "rtx", parse_release(session.info().release))
        except BuilderUnavailable as error:
            raise click.ClickException(str(error)) from None
        for folder in folders:
            originals = sorted(folder.glob("*.onnx"))
            paths = _quantized_copies(originals, Path(scratch)) if int8 else originals
            truths = {path: measure_once(session, path, sm, cache) for path in paths}
            scores = [score(path, truth, target) for path, truth in truths.items() if truth]
            click.echo(f"{folder} on {target}: {len(scores)} of {len(truths)} models build")
            for one in scores if per_model or misses else ():
                memory = f"{one.estimated_memory / MIB:7.1f} MiB for {one.logged_memory / MIB:7.1f}"
                click.echo(f"  {one.name:48} {_share_right(one.pairs)} {memory}")
                for pair in one.pairs if misses else ():
                    if pair.logged != pair.predicted:
                        fact = "fused" if pair.logged else "apart"
                        click.echo(f"    really {fact}: {pair.producer!r} {pair.consumer!r}")
            for line in _summary(scores):
                click.echo(f"  {line}")


if __name__ == "__main__":
    main()
