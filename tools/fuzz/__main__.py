"""Run one fuzzer under Atheris, which mutates inputs toward code that has not run yet."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris
import click

TARGETS = ("wire_reader", "shape_syntax", "size_expressions", "shape_inference", "damaged_graphs", "malformed_nodes")


@click.command()
@click.argument("target", type=click.Choice(TARGETS))
@click.option("--seconds", default=600, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(target: str, seconds: int, seed: int) -> None:
    """Fuzz TARGET. An input that fails, or takes 20 s or 2 GB, is saved in the current folder."""
    with atheris.instrument_imports(include=["onnxlint", "onnxlint_rules"]):
        module = import_module(f"tools.fuzz.{target}")
    corpus = Path(tempfile.gettempdir(), f"onnxlint-fuzz-{target}")  # kept, so that the next run goes on from it
    corpus.mkdir(exist_ok=True)
    for number, sample in enumerate(module.samples()):
        (corpus / f"sample-{number}").write_bytes(sample)
    flags = [f"-max_total_time={seconds}", f"-seed={seed}", "-timeout=20", "-rss_limit_mb=2048"]
    atheris.Setup([sys.argv[0], *flags, f"-artifact_prefix={target}-", str(corpus)], module.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
