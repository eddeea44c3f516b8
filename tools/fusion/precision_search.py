"""Put random parts of real exports in FP16, BF16 or Q/DQ, and compare the linter with the builder."""

import random
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import click
import onnx
from onnx import ModelProto

import onnxlint
from onnxlint.confirm.session import BuilderSession, BuilderUnavailable, BuildRequest, BuildResult
from tools.fusion.excerpt import excerpt, with_fixed_inputs, with_types
from tools.fusion.mutation import OLDEST_OPSET, Change, apply_changes, can_mutate, random_changes

T = TypeVar("T")

WINDOW = 40
DYNAMIC_SIZES = (1, 4, 16)


@dataclass(frozen=True)
class Trial:
    """An excerpt of one export, and the changes to make to it."""

    seed: int
    source: Path
    original: ModelProto
    changes: list[Change]


class Judge:
    """Asks the builder and the linter about models, on one target."""

    def __init__(self, session: BuilderSession, sm: int, folder: Path) -> None:
        self.session = session
        self.sm = sm
        self.target = f"sm_{sm}@rtx-{session.info().release}"
        self.path = folder / "trial.onnx"

    def refusal(self, model: ModelProto) -> str | None:
        """The kind of the builder's refusal; None if it builds or gives no verdict."""
        onnx.save(model, self.path)
        result = self.session.build(BuildRequest(self.path, self.sm, default_dims=DYNAMIC_SIZES, timeout=120))
        return signature(result) if result.is_failure else None

    def predicted(self, model: ModelProto) -> list[str]:
        """The rules that say that the builder will refuse it."""
        onnx.save(model, self.path)
        (report,) = onnxlint.lint(self.path, self.target, isolated=True).models
        errors = [finding for finding in report.findings if finding.severity == "error"]
        return sorted({finding.rule for finding in errors if finding.stage in ("parse", "build")})


def signature(result: BuildResult) -> str:
    """The part of an error that stays the same from one model to the next."""
    if result.outcome == "crashed":
        return f"crash: {result.reason}"
    text = re.sub(r"\[myelin_graph\.h:\d+: \w+\] MyelinCheckException: ", "", " ".join(result.errors))
    if place := re.search(r"(\w+\.(?:cpp|h)):\d+: (CHECK\(.*?\) failed|\w+)", text):
        return f"{place[1]}: {place[2]}"
    return re.sub(r"\S*[/_\d]\S*", "_", text)[:120]


def trials(paths: Sequence[Path], seeds: range) -> Iterator[Trial]:
    """One trial for each seed, which is the same whatever other seeds are run."""
    load = cache(lambda path: with_types(onnx.load(path)))
    for seed in seeds:
        rng = random.Random(seed)
        path = rng.choice(paths)
        model = load(path)
        middle = rng.randrange(len(model.graph.node))
        part = excerpt(model, range(max(0, middle - WINDOW // 2), min(len(model.graph.node), middle + WINDOW // 2)))
        if part.graph.output:
            yield Trial(seed, path, part, random_changes(part, rng))


def fewest(items: list[T], still_fails: Callable[[list[T]], bool]) -> list[T]:
    """Drop ever smaller runs of items for as long as the failure stays."""
    step = max(1, len(items) // 2)
    while step:
        start = 0
        while start < len(items):
            fewer = items[:start] + items[start + step :]
            if fewer and still_fails(fewer):
                items = fewer
            else:
                start += step
        step //= 2
    return items


def reduced(judge: Judge, trial: Trial, kind: str) -> ModelProto:
    """A small model that is refused in the same way: the fewest changes, then the fewest nodes."""

    def fails(model: ModelProto) -> bool:
        return bool(model.graph.output) and judge.refusal(model) == kind

    changes = fewest(trial.changes, lambda some: fails(apply_changes(trial.original, some)))
    mutant = apply_changes(trial.original, changes)
    fixed = with_fixed_inputs(mutant, DYNAMIC_SIZES[1])
    model = with_types(fixed if fails(fixed) else mutant)
    return excerpt(model, fewest(list(range(len(model.graph.node))), lambda some: fails(excerpt(model, some))))


def search(judge: Judge, paths: Sequence[Path], seeds: range, keep: Path | None) -> Counter[tuple[str, str]]:
    """Count the trials by outcome ("built", "caught", "missed", "false error", "left out") and kind."""
    tally: Counter[tuple[str, str]] = Counter()
    for trial in trials(paths, seeds):
        mutant = apply_changes(trial.original, trial.changes)
        kind, rules = judge.refusal(mutant), judge.predicted(mutant)
        if kind and judge.refusal(trial.original):
            key = ("left out", "refused before any change")
        elif kind:
            key = ("caught" if rules else "missed", kind)
        else:
            key = ("false error", ", ".join(rules)) if rules else ("built", "")
        tally[key] += 1
        if key[0] in ("missed", "false error"):
            click.echo(f"seed {trial.seed}, {trial.source.name}: {key[0]}: {key[1]}")
            if keep is not None:
                keep.mkdir(parents=True, exist_ok=True)
                onnx.save(reduced(judge, trial, kind) if kind else mutant, keep / f"{trial.seed}.onnx")
    return tally


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=0, show_default=True, help="The first trial's seed.")
@click.option("--trials", "count", default=300, show_default=True, type=click.IntRange(min=1))
@click.option("--sm", default=89, show_default=True, help="The architecture to build for.")
@click.option("--python", help="The interpreter that has the builder. By default, this one.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Save each disagreement here, reduced.")
def main(folders: Sequence[Path], seed: int, count: int, sm: int, python: str | None, keep: Path | None) -> None:
    """Change the precision of random parts of the models in FOLDERS, and count the refusals that no rule predicts."""
    files = [path for folder in folders for path in sorted(folder.glob("*.onnx"))]
    paths = [path for path in files if can_mutate(onnx.load(path, load_external_data=False))]
    if not paths:
        raise click.ClickException(f"found no model of opset {OLDEST_OPSET} or later without control flow")
    with BuilderSession(python) as session, tempfile.TemporaryDirectory() as scratch:
        try:
            judge = Judge(session, sm, Path(scratch))
        except BuilderUnavailable as error:
            raise click.ClickException(str(error)) from None
        tally = search(judge, paths, range(seed, seed + count), keep)
    click.echo(f"{tally.total()} trials on {judge.target}")
    for (outcome, kind), number in sorted(tally.items()):
        click.echo(f"{number:6} {outcome} {kind}".rstrip())


if __name__ == "__main__":
    main()
