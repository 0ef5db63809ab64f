"""The errors that afdb raises for bad input. The CLI prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class AfdbError(Exception):
    """Something that the user can mend. The message names the file, place and cause."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that suggests the nearest known name; or nothing."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
