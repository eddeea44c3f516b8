"""The command that compares onnxlint with the builder on a corpus."""

from __future__ import annotations

import importlib.util
import random
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from onnxlint.confirm.session import BuilderUnavailable
from onnxlint.errors import UsageError
from onnxlint.targets import Target, parse_target
from onnxlint.targets.releases import format_release
from tools.scoreboard import conformance, folders, held_out, hub, tally
from tools.scoreboard.cases import Case
from tools.scoreboard.predictions import PEER, peer_blocks, predicted_refusals
from tools.scoreboard.verdicts import Judge, Verdict, open_judge

DEFAULT_TARGETS = ("sm_75@rtx-1.7", "sm_89@rtx-1.7")


def parse_targets(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[Target]:
    try:
        targets = [parse_target(name) for entry in given for name in entry.split(",")]
    except UsageError as error:
        raise click.BadParameter(str(error)) from None
    if any(target.product != "rtx" for target in targets):
        raise click.BadParameter("only TensorRT-RTX builds without a GPU; name a target such as sm_89@rtx-1.7")
    return targets


def parse_dims(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, folders.Dims]:
    matches = [re.fullmatch(r"(.+)=(\d+),(\d+),(\d+)", entry) for entry in given]
    if not all(matches):
        raise click.BadParameter("write it as PATTERN=MIN,OPT,MAX, such as '*_dynhw*=32,64,256'")
    return {match[1]: tuple(map(int, match.groups()[1:])) for match in matches if match}


def _pattern(context: click.Context, option: click.Parameter, given: str) -> re.Pattern[str]:
    try:
        return re.compile(given)
    except re.error as error:
        raise click.BadParameter(f"it is not a regular expression: {error}") from None


@click.command()
@click.argument("corpus")
@click.option("--target", "targets", multiple=True, default=DEFAULT_TARGETS, callback=parse_targets, show_default=True)
@click.option("--python", "pythons", multiple=True, help="Another interpreter with tensorrt-rtx.")
@click.option(
    "--name", default="", callback=_pattern, help="Only the cases whose name matches this regular expression."
)
@click.option("--op", "ops", multiple=True, help="Only the cases that have this operator.")
@click.option("--sample", type=click.IntRange(1), help="Only this many cases, drawn with --seed.")
@click.option("--seed", default=1, show_default=True, help="For the generated corpora and --sample.")
@click.option("--count", default=1500, show_default=True, help="How many variations or mutations to generate.")
@click.option("--dims", multiple=True, callback=parse_dims, help="PATTERN=MIN,OPT,MAX for a folder's dynamic sizes.")
@click.option("--recorded", is_flag=True, help="Take verdicts from a folder's truth.json where it has them.")
@click.option("--cached", is_flag=True, help="Build nothing, and leave out the cases that have no verdict yet.")
@click.option("--shapes/--no-shapes", default=True, help="Whether the linter is given the builder's profile.")
@click.option("--peer/--no-peer", default=True, help=f"Also score {PEER}, if it is installed.")
@click.option("--nodes", is_flag=True, help="Also list refusals blamed on another node than the parser's.")
def main(
    corpus: str,
    targets: list[Target],
    pythons: tuple[str, ...],
    name: re.Pattern[str],
    ops: tuple[str, ...],
    sample: int | None,
    seed: int,
    count: int,
    dims: dict[str, folders.Dims],
    recorded: bool,
    cached: bool,
    shapes: bool,
    peer: bool,
    nodes: bool,
) -> None:
    """Recall and precision of the predicted refusals.

    CORPUS is "conformance", "variations", "mutations", "misfits", "hub" (models from Hugging Face) or a folder of
    models. A seed that rules were not tuned on leaves out each model that a tuning seed also has.
    Verdicts are cached in ~/.cache/onnxlint, or in $ONNXLINT_CACHE.
    """
    cases = _load(corpus, seed, count, dims, recorded)
    cases = [case for case in cases if name.search(case.name)]
    cases = [case for case in cases if not ops or not case.operators().isdisjoint(ops)]
    if not cases:
        raise click.UsageError(f"no case of {corpus} is left to score")
    if sample and sample < len(cases):
        cases = random.Random(seed).sample(cases, sample)
    peer = peer and importlib.util.find_spec(PEER) is not None
    try:
        with open_judge([] if cached else [None, *pythons]) as judge:
            tallies = score(cases, targets, judge, shapes=shapes, peer=peer)
    except BuilderUnavailable as error:
        raise click.ClickException(str(error)) from None
    for line in (*tally.disagreements(tallies, nodes), "", *tally.table(tallies, peer)):
        click.echo(line)


def _load(corpus: str, seed: int, count: int, dims: dict[str, folders.Dims], recorded: bool) -> list[Case]:
    if corpus == "conformance":
        return conformance.cases()
    if corpus in held_out.TUNED_ON:
        return held_out.generated(corpus, seed, count)
    if corpus == "hub":
        return hub.cases()
    if not Path(corpus).is_dir():
        raise click.UsageError(f"{corpus} is neither conformance, variations, mutations, misfits, hub nor a folder")
    return folders.cases(Path(corpus), dims, recorded)


def score(
    cases: Sequence[Case], targets: Sequence[Target], judge: Judge, *, shapes: bool = True, peer: bool = False
) -> dict[str, tally.Tally]:
    tallies = {target.name: tally.Tally() for target in targets}
    with click.progressbar(cases, file=sys.stderr, hidden=not sys.stderr.isatty()) as progress:
        for case in progress:
            errors, problems = predicted_refusals(case, list(tallies), shapes)
            blocked = peer and peer_blocks(case)
            for target in targets:
                result = tallies[target.name]
                result.disagreements += [f"broken {case.name}: {problem}" for problem in problems]
                relevant = [finding for finding in errors if target.name in finding.targets]
                result.add(case.name, _verdict(case, target, judge), relevant, blocked)
    return tallies


def _verdict(case: Case, target: Target, judge: Judge) -> Verdict:
    if target.name in case.recorded:
        return Verdict(case.recorded[target.name])
    return judge.verdict(case, target.sm, format_release(target.release))
