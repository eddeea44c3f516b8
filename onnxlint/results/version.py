"""The release that reports and reproducers name."""

__version__ = "0.2.0"
