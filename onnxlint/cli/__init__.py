"""The command."""

from onnxlint.cli.command import main

__all__ = ["main"]
