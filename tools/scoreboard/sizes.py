"""Score accepted sizes against ONNX Runtime, and verdicts on profiles against the builder."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import click
import numpy as np
import onnxruntime

from onnxlint.analysis.sizes import Accepted, accepted, dimensions, shapes_at
from onnxlint.analysis.sizes.dimensions import Kind, Point
from onnxlint.analysis.sizes.named import profile_of
from onnxlint.analysis.sizes.progressions import Progression
from onnxlint.model.dims import static
from onnxlint.model.graph import Graph
from tools.scoreboard.cases import Case
from tools.scoreboard.predictions import predicted_refusals
from tools.scoreboard.verdicts import open_judge

TARGET, SM, RELEASE = "sm_89@rtx-1.7", 89, "1.7"
#: An open range is drawn from up to here, to keep the runs short.
TOPS: Mapping[Kind, int] = {"batch": 3, "image": 256, "length": 200, "signal": 6000}


def stated_points(
    sizes: Accepted, seeded: random.Random, count: int, tops: Mapping[Kind, int] = TOPS
) -> Iterator[Point]:
    """The least sizes, the largest, and some between. An axis that wasn't worked out keeps its usual size."""
    ranges = {each: sizes.stated(each) or Progression(size, size) for each, size in sizes.usual.items()}
    for share in [0.0, 1.0, *(None for _ in range(count - 2))]:
        point = {}
        for each, stated in ranges.items():
            top = (
                stated.most
                if stated.most and stated.most <= 3 * tops[each.kind]
                else max(tops[each.kind], 2 * stated.least)
            )
            point[each] = stated.nearest(
                round(stated.least + (seeded.random() if share is None else share) * (top - stated.least))
            )
        yield sizes.completed(point)


def runtime_failures(graph: Graph, points: Iterator[Point]) -> Iterator[str]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.path, options)
    for point in points:
        shapes = {value.name: value.shape for value in graph.inputs} | shapes_at(graph, point)
        # A lone integer is taken for a sampling rate.
        feeds = {v.name: np.full(static(shapes[v.name]) or (), 1 if v.shape else 16_000, v.dtype) for v in graph.inputs}
        try:
            session.run(None, feeds)
        except Exception as error:
            yield f"{ {each.name: size for each, size in point.items()} }: {str(error)[:200]}"


def seeded_cases(graph: Graph, sizes: Accepted, seeded: random.Random, count: int) -> Iterator[Case]:
    """Profiles of stated sizes. Two in three are then spoilt, in one dimension or in one input."""
    for number in range(count):
        points = [*stated_points(sizes, seeded, 5)][2:]
        made = profile_of(graph, points)
        profile = {name: [list(made.at(at)[name]) for at in ("min", "opt", "max")] for name in made.opt}
        dimension = seeded.choice(dimensions(graph))
        usual = profile[dimension.places[0][0].name][1][dimension.places[0][1]]
        wrong = max(1, seeded.choice([usual + 1, usual + 12, usual - 3, usual // 9, 3 * usual + 1]))
        for value, axis in ([], dimension.places, dimension.places[-1:])[number % 3]:
            low, opt, high = profile[value.name]
            low[axis], opt[axis], high[axis] = min(low[axis], wrong), wrong, max(high[axis], wrong)
        yield Case(f"{graph.path.name} {profile}", graph.path, profile)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--runs", default=6, show_default=True, help="Sizes to run in ONNX Runtime, for each model.")
@click.option("--profiles", default=9, show_default=True, help="Profiles to build, for each model.")
def main(folder: Path, runs: int, profiles: int) -> None:
    tally = Counter[str]()
    with open_judge([None]) as judge:
        for path in sorted(folder.glob("*.onnx")):
            graph, seeded = Graph.load(path), random.Random(path.name)
            sizes = accepted(graph)
            stated = {each.name: sizes and sizes.stated(each) for each in dimensions(graph)}
            click.echo(f"{path.name}: {'; '.join(f'{name}: {words}' for name, words in stated.items())}")
            tally.update(models=1, dimensions=len(stated), worked_out=sum(map(bool, stated.values())))
            if sizes is None or not any(stated.values()):
                continue
            for failure in (
                runtime_failures(graph, stated_points(sizes, random.Random(path.name), runs)) if runs else ()
            ):
                click.echo(f"  fails in ONNX Runtime at {failure}")
                tally["failed_runs"] += 1
            tally["runs"] += runs
            for case in seeded_cases(graph, sizes, seeded, profiles):
                verdict = judge.verdict(case, SM, RELEASE)
                is_predicted = bool(predicted_refusals(case, [TARGET], shapes=True)[0])
                kind = "agreed" if is_predicted == verdict.refused else "false_errors" if is_predicted else "missed"
                tally.update(
                    {kind: 1, "profiles": 1, "refused": verdict.refused} if verdict.counts else {"no_verdict": 1}
                )
                if kind != "agreed":
                    click.echo(f"  {kind}: {case.profile}: {verdict.outcome} {verdict.error[:300]}")
    click.echo(", ".join(f"{name.replace('_', ' ')}: {number}" for name, number in tally.items()))
