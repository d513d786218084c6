"""The `metaml` command."""

from metaml.cli._main import main

__all__ = ["main"]
