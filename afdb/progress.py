"""Notes and progress bars. Both go to standard error, never among the data."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")

# The CLI shows `info` and up; a program sees warnings unless it configures logging.
log = logging.getLogger("afdb")


def track(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """Yield the items, with a progress bar if a person is watching."""
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(items, description, total, console=console.Console(stderr=True), transient=True)
