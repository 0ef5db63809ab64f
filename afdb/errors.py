"""The errors that afdb raises for bad input, and phrases for messages. The CLI prints no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class AfdbError(Exception):
    """Something that the user can mend. The message names the file, place and cause."""


def is_utf8(text: str) -> bool:
    """False for an argument or a path whose bytes were no UTF-8: Python keeps those as lone surrogates."""
    return text.encode(errors="replace").decode() == text


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that suggests the nearest known name; or nothing."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + more
