"""What a command found in its input, and what it changes."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import polars as pl

from afdb.errors import AfdbError, some
from afdb.progress import log

# Rows carry their origin, such as `speakers.csv, row 12`, in this column.
PLACE = "_place"

_COUNTS = ("added", "changed", "unchanged", "skipped")


class Report:
    """Problems stop a command, all at once. Notes are told when it goes through."""

    def __init__(self) -> None:
        self.problems: list[tuple[str, str]] = []
        self.notes: list[str] = []
        # Notes on stored values that change.
        self.changes: list[str] = []
        # For each sheet, what became of each column.
        self.accounts: dict[str, dict[str, str]] = defaultdict(dict)
        # How many rows have each value, such as each role.
        self.tallies: list[str] = []
        self._counts: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(_COUNTS, 0))

    def problem(self, place: str, cause: str) -> None:
        self.problems.append((place, cause))

    def refuse(self, rows: pl.DataFrame, cause: Callable[[dict[str, Any]], str]) -> None:
        """A problem for each of the rows."""
        self.problems += [(row[PLACE], cause(row)) for row in rows.iter_rows(named=True)]

    def count(self, table: str, **counts: int) -> None:
        for name, number in counts.items():
            self._counts[table][name] += number

    def tally(self, values: pl.Series) -> None:
        counts = values.drop_nulls().alias("value").value_counts().sort("value")
        parts = [f"{value} {count:,}" for value, count in counts.iter_rows()]
        parts += [f"unknown {values.null_count():,}"] if values.has_nulls() else []
        self.tallies.append(f"{values.name}: {some(parts, 20)}")

    def skip_or_refuse(self, table: str, rows: pl.DataFrame, found: "Report", skip: bool) -> pl.DataFrame:
        """Take over a report on some rows, and return those without a problem."""
        self.notes += found.notes
        for sheet, columns in found.accounts.items():
            self.accounts[sheet] |= columns
        for name, counts in found._counts.items():
            self.count(name, **counts)
        sound = rows.filter(~pl.col(PLACE).is_in([place for place, _ in found.problems]))
        if skip and sound.height:
            self.notes += [f"Skipped {line}" for line in _lines(found.problems)]
            self.count(table, skipped=len({place for place, _ in found.problems}))
        else:
            self.problems += found.problems
        return sound

    def stop_on_problems(self) -> None:
        if lines := _lines(self.problems):
            heading = f"{len(lines):,} problem{'s' * (len(lines) > 1)}. Nothing was changed."
            raise AfdbError("\n  ".join([heading, *lines]))

    def tell_notes(self) -> None:
        for note in dict.fromkeys(self.notes):
            log.warning("%s", _printable(note))

    def finish(self) -> pl.DataFrame:
        """Tell how the sheets were read, the notes and the changes. Return each table's counts of rows."""
        for sheet, columns in self.accounts.items():
            width = min(max(map(len, columns), default=0), 30)
            lines = [f"{sheet}:", *(f"  {header:{width}}  -> {fate}" for header, fate in columns.items())]
            log.info("%s", "\n".join(map(_printable, lines)))
        for tally in self.tallies:
            log.info("%s", _printable(tally))
        self.notes += self.changes
        self.tell_notes()
        rows = [{"table": table, **counts} for table, counts in self._counts.items()]
        return pl.DataFrame(rows, schema={"table": pl.String, **dict.fromkeys(_COUNTS, pl.Int64)})


def _lines(problems: list[tuple[str, str]]) -> list[str]:
    def by_file_and_row(problem: tuple[str, str]) -> str:
        return re.sub(r"\d+$", lambda row: row[0].zfill(12), problem[0])

    ordered = sorted(dict.fromkeys(problems), key=by_file_and_row)
    # A reader's message names its file already.
    return [
        _printable(cause if cause.startswith(f"{place}:") else f"{place}: {cause}")
        for place, cause in ordered
    ]


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
