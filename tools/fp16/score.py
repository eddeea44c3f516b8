"""Whether the first overflow is named, and how the converted models compare with the peers'."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.linalg import norm

import onnxlint
from tools.fp16.converters import CONVERTERS
from tools.fp16.reference import Outcome, evaluate
from tools.scoreboard.cases import Case
from tools.scoreboard.tally import markdown
from tools.scoreboard.verdicts import Judge, open_judge

STRONG, WEAK = "sm_89@rtx-1.7", "sm_87@trt-10.3"


def _overflow_row(folder: Path, name: str) -> list[str]:
    """The judge runs the `half()` export. onnxlint gets that, and the FP32 one under --precision fp16."""
    sample, half = min((folder / f"{name}.inputs").iterdir()), folder / f"{name}.half.onnx"
    row = [name, evaluate(half, sample, watch=True).first_overflow or "none"]
    for path, target in ((half, STRONG), (folder / f"{name}.onnx", WEAK)):
        report = onnxlint.lint(path, target, precision="fp16", inputs=sample, select="fp16-overflow", isolated=True)
        found = [f"{f.severity} at {f.node}" for f in report.findings]
        row.append("; ".join([*report.all_problems, *found]) or "nothing")
    return row


def _in_fp32(model: Path, samples: list[Path]) -> list[list[Any]]:
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    return [session.run(None, dict(np.load(sample))) for sample in samples]


def _errors(expected: list[list[Any]], actual: list[Outcome]) -> list[str]:
    """In the worst output and sample: the difference's L2 norm and largest element, each over the output's."""
    pairs = [pair for a, b in zip(expected, actual, strict=True) for pair in zip(a, b.outputs, strict=True)]
    if not all(np.isfinite(got).all() for _, got in pairs):
        return ["NaN", "NaN"]
    flat = [((want - got).ravel(), want.ravel()) for want, got in pairs]
    return [f"{max(norm(gap, order) / norm(want, order) for gap, want in flat):.2%}" for order in (2, np.inf)]


def _conversion_rows(folder: Path, name: str, pythons: dict[str, str], out: Path, judge: Judge) -> Iterator[list[str]]:
    model, unseen = folder / f"{name}.onnx", sorted((folder / f"{name}.unseen").iterdir())
    expected = _in_fp32(model, unseen)
    profile = {input_name: [list(array.shape)] * 3 for input_name, array in np.load(unseen[0]).items()}
    for converter, python in pythons.items():
        result = out / f"{name}.{converter}.onnx"
        command = [python, "-m", "tools.fp16.converters", converter, model, result, folder / f"{name}.inputs"]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        result.with_suffix(".log").write_text(done.stdout + done.stderr)
        if done.returncode:
            yield [name, converter, "the conversion fails", "", "", "", "", ""]
            continue
        try:
            actual = [evaluate(result, sample) for sample in unseen]
            cells = [*_errors(expected, actual), f"{actual[0].share:.1%}"]
        except Exception as error:  # a peer's model may be invalid in any way
            click.echo(f"{result.name}: {error}", err=True)
            cells = ["doesn't run", "", ""]
        case = Case(name, result, profile)
        builds = [judge.verdict(case, sm, "1.7").outcome for sm in (75, 89)]
        seconds = float(done.stdout.split()[-1])
        yield [
            name,
            converter,
            *cells,
            *("yes" if each == "ok" else f"no ({each})" for each in builds),
            f"{seconds:.0f}",
        ]


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, required=True)
@click.option("--converter", "converters", multiple=True, type=click.Choice(list(CONVERTERS)), default=["onnxlint"])
@click.option("--peers-python", default=sys.executable, help="An interpreter that has the peers.")
@click.option("--out", type=click.Path(path_type=Path), help="Convert the models into this folder, and score those.")
def main(folder: Path, names: list[str], converters: list[str], peers_python: str, out: Path | None) -> None:
    """Overflows in the models that tools.fp16.exports wrote; with --out, their conversions to FP16."""
    if out is None:
        rows = [["Model", "First overflow in onnx.reference", "FP16 export", "FP32 export, `--precision fp16`"]]
        rows += [_overflow_row(folder, name) for name in names]
    else:
        out.mkdir(parents=True, exist_ok=True)
        pythons = {each: sys.executable if each == "onnxlint" else peers_python for each in converters}
        rows = [["Model", "Converter", "Error", "Worst element", "In 16 bits", "Builds on sm_75", "On sm_89", "CPU s"]]
        with open_judge([None]) as judge:
            rows += [row for name in names for row in _conversion_rows(folder, name, pythons, out, judge)]
    click.echo("\n".join(markdown(rows)))
