"""The release that reports and reproducers name."""

__version__ = "0.1.0"
