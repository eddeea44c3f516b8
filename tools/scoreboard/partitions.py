"""Hold the predicted engines of `--runtime onnxruntime` against the real parser."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import click

import onnxlint

TARGET = "sm_89@rtx-1.7"


def _verdict(path: Path, cache: Path) -> dict[str, Any]:
    saved = cache / f"{hashlib.sha256(path.read_bytes()).hexdigest()}.json"
    if not saved.exists():
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "tools.scoreboard.parser_pieces", str(path), folder]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        problem = {"problem": done.stderr.strip().rpartition("\n")[2][:200] or f"exit status {done.returncode}"}
        saved.write_text(json.dumps(problem) if done.returncode else done.stdout.splitlines()[-1])
    verdict: dict[str, Any] = json.loads(saved.read_text())
    return verdict


@click.command()
@click.argument("models", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--cache", required=True, type=click.Path(file_okay=False, path_type=Path), help="For the verdicts.")
def main(models: list[Path], cache: Path) -> None:
    """The share of nodes that are rightly predicted to stay in an engine or to fall back."""
    cache.mkdir(parents=True, exist_ok=True)
    total: Counter[str] = Counter()
    for path in models:
        verdict = _verdict(path, cache)
        if "problem" in verdict:
            click.echo(f"  {path.name}: not judged: {verdict['problem']}")
            continue
        (report,) = onnxlint.lint(path, TARGET, runtime="onnxruntime", isolated=True).models
        predicted = (report.partitions or {})[TARGET]
        inside, outside = {name for engine in verdict["engines"] for name in engine}, set(predicted.fallback)
        # ONNX Runtime names the nodes that it makes or merges anew, so those can't be compared.
        ours = {*outside, *predicted.folded, *(name for engine in predicted.engines for name in engine)}
        names = ours.intersection(verdict["nodes"]).difference(verdict["unjudged"])
        wrong = [name for name in names if (name in outside) == (name in inside)]
        total.update(models=1, nodes=len(names), wrong=len(wrong), fallback=len(names - inside))
        total.update(uncompared=len(verdict["nodes"]) - len(names), missed=len(names - inside - outside))
        kinds = Counter(f"{verdict['nodes'][name]} {'stays' if name in inside else 'falls back'}" for name in wrong)
        click.echo(
            f"  {path.name}: {len(wrong)} of {len(names)} wrong, {len(names - inside)} fall back; "
            f"{len(predicted.engines)} engines for {len(verdict['engines'])} pieces {dict(kinds) or ''}"
        )
    share = 1 - total["wrong"] / max(total["nodes"], 1)
    click.echo(f"{total['models']} models: {share:.2%} of {total['nodes']:,} nodes agree.")
    click.echo(f"{total['missed']:,} of {total['fallback']:,} fallbacks were missed.")
    click.echo(f"{total['uncompared']:,} nodes were not compared.")
