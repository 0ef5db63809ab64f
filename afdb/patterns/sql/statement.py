"""An SQL statement that is built up from named parts."""

from collections.abc import Iterable

# A place is `number * PLACES_PER_RECORDING + frame`, where `chosen` numbers the recordings.
PLACES_PER_RECORDING = 2**32


class Statement:
    """Common table expressions, in the order in which they were defined.

    Their text is never reflowed, because it may hold a user's label with a line break in it.
    """

    def __init__(self) -> None:
        self._parts: dict[str, str] = {}
        self._numbered: dict[str, str] = {}

    def define(self, name: str, query: str) -> str:
        self._parts[name] = query.strip()
        return name

    def numbered(self, stem: str, query: str) -> str:
        """Define `stem_1`, `stem_2` and so on. An equal query gets the name that it already has."""
        if query not in self._numbered:
            number = 1 + sum(name.startswith(f"{stem}_") for name in self._numbered.values())
            self._numbered[query] = self.define(f"{stem}_{number}", query)
        return self._numbered[query]

    def ending_in(self, query: str) -> str:
        parts = ",\n".join(f"{name} AS (\n        {part}\n)" for name, part in self._parts.items())
        return f"WITH {parts}\n        {query.strip()}"


def listed(columns: Iterable[str]) -> str:
    return ",\n            ".join(columns)
