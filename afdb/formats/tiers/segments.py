"""What annotation files hold."""

from collections.abc import Iterable
from typing import NamedTuple


class Segment(NamedTuple):
    """An interval of a tier, or a point if the times are equal."""

    tier: str
    start_s: float
    end_s: float
    label: str


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with `_2`, `_3`, ... after those that repeat."""
    names = list(names)
    taken, seen = set(names), dict[str, int]()
    for index, name in enumerate(names):
        seen[name] = seen.get(name, 0) + 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            names[index] = f"{name}_{seen[name]}"
            taken.add(names[index])
    return names
