"""Measure TensorRT-RTX releases and merge them into the operator table."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import click

from onnxlint.targets.operators.table import RTX_TABLE
from tools.operator_tables import table
from tools.operator_tables.measure import Bench, measure
from tools.scoreboard.verdicts import open_judge


@click.command()
@click.option("--python", "pythons", multiple=True, help="An interpreter with tensorrt-rtx. Default: this one.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default=RTX_TABLE)
def main(pythons: tuple[str, ...], output: Path) -> None:
    """Build small models with each builder, and update the rows of its release. Other releases are kept."""
    with open_judge(pythons or [sys.executable]) as judge, tempfile.TemporaryDirectory() as scratch:
        for release in judge.builders:
            operators = dict(measure(Bench(judge, release, Path(scratch))))
            measured = table.decode(output.read_text()) if output.exists() else {}
            output.write_text(table.encode({**measured, release: operators}))
            refusals = sum(map(len, operators.values()))
            click.echo(f"rtx-{release}: {len(operators)} operators, {refusals} refusals")


if __name__ == "__main__":
    main()
