"""A sheet whose headers are matched to afdb's columns, read column by column."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from os import PathLike

import duckdb
import polars as pl

from afdb.errors import AfdbError, did_you_mean, some
from afdb.formats.sheets.reading import Sheet, frame_sheet, read_sheet
from afdb.formats.tiers.segments import numbered
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import is_ambiguous_number, numbers, typed, without_missing
from afdb.ingest.sheets.headers import Aliases, names_an_id, plain, recognise, snake_case

MAX_ID_CHARACTERS = 200

SheetSource = str | PathLike[str] | pl.DataFrame
Renames = Mapping[str, str] | None


@dataclass(frozen=True)
class Form:
    """`known` gives the header of each of afdb's columns that the sheet has."""

    sheet: Sheet
    known: dict[str, str]
    # Headers that are read elsewhere, or not at all.
    ignored: Collection[str] = ()
    # Where the rows came from, if not from the rows of a sheet.
    origins: pl.Series | None = None

    @classmethod
    def read(cls, source: SheetSource, aliases: Aliases, renames: Renames = None) -> "Form":
        wanted = {plain(old): new for old, new in (renames or {}).items()}

        def renamed(headers: Iterable[str]) -> list[str]:
            return [wanted.get(plain(header), header) if wanted else header for header in headers]

        if isinstance(source, pl.DataFrame):
            sheet = frame_sheet("the data frame", source)
        else:
            sheet = read_sheet(source, lambda cells: len(recognise(renamed(cells), aliases)))
        sheet.cells.columns = numbered(renamed(sheet.cells.columns))
        form = cls(sheet, recognise(sheet.cells.columns, aliases))
        for header in form.known.values():
            twins = [each for each in form.others if plain(each) in (plain(header), f"{plain(header)} 2")]
            if twins and not sheet.cells[twins[0]].equals(sheet.cells[header]):
                raise AfdbError(f"{sheet.name}: two columns are called {header!r}. Rename one.")
        return form

    @classmethod
    def correction(cls, rows: pl.DataFrame, columns: Collection[str]) -> "Form":
        """Values from `--set`. No alias applies: a study's own `status` or `session` is not role or visit."""
        known = {name: name for name in rows.columns if name in columns}
        return cls(frame_sheet("--set", rows), known, origins=pl.Series(["--set"] * rows.height))

    @property
    def others(self) -> list[str]:
        used = {*self.known.values(), *self.ignored}
        return [header for header in self.sheet.cells.columns if header not in used]

    @property
    def verbatim(self) -> list[str]:
        """The columns that a correction takes as they come: the empty ones, free text and T."""
        always = ("treatment", "visit", "t_stage")
        known = [name for name in self.known if name in always or not self.text(name).count()]
        return [*known, *map(snake_case, self.others)]

    @property
    def places(self) -> pl.Series:
        if self.origins is not None:
            return self.origins.alias(PLACE)
        return (f"{self.sheet.name}, row " + self.sheet.row_numbers.cast(pl.String)).alias(PLACE)

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.known]:
            raise AfdbError(
                f"{self.sheet.name}: no column for {' or '.join(missing)} among the headers "
                f"{some(map(repr, self.sheet.cells.columns), 12)}. "
                f"Rename one, or give --column 'HEADER={missing[0]}'."
            )

    def text(self, column: str) -> pl.Series:
        if column not in self.known:
            return pl.Series(column, dtype=pl.String).extend_constant(None, self.sheet.cells.height)
        return self.sheet.cells[self.known[column]].alias(column)

    def refuse(self, column: str, bad: pl.Series, cause: str, report: Report) -> None:
        """A problem for each row where `bad` holds, which quotes its cell."""
        header = self.known.get(column, column)
        rows = pl.DataFrame([self.places, self.text(column)]).filter(bad)
        report.refuse(rows, lambda row: f"{header} {_quoted(row[column])}{cause}")

    def ids(self, column: str, report: Report, *, required: bool = True) -> pl.Series:
        ids = self.text(column)
        if required:
            self.refuse(column, ids.is_null(), "is empty", report)
        too_long = ids.str.len_chars() > MAX_ID_CHARACTERS
        self.refuse(column, too_long, f"is longer than {MAX_ID_CHARACTERS} characters", report)
        self.refuse(column, ids.str.contains(r"\p{Cc}"), "holds a line break or control character", report)
        return ids

    def numbers(self, column: str, report: Report, lowest: float, highest: float) -> pl.Series:
        cells = without_missing(self.text(column))
        values = numbers(cells, self.sheet.separator)
        if (unread := values.is_null() & cells.is_not_null()).any():
            either = pl.Series([is_ambiguous_number(cell or "") for cell in cells])
            self.refuse(column, unread & ~either, "is not a number", report)
            self.refuse(
                column, unread & either, "is ambiguous: is the mark for decimals or thousands?", report
            )
        outside = ~values.is_between(lowest, highest)
        self.refuse(column, outside, f"is out of range ({lowest:g} to {highest:g})", report)
        return values.set(outside.fill_null(False), None)

    def extras(
        self, stored: pl.Schema, taken: Collection[str], prefix: str, report: Report
    ) -> list[pl.Series]:
        """The other columns, typed, under names that SQL can use and that are not `taken`."""
        names = [_usable(snake_case(header), taken, prefix) for header in self.others]
        columns = []
        for header, name in zip(self.others, numbered(names), strict=True):
            cells = self.sheet.cells[header].alias(name)
            if name != snake_case(header):
                report.notes.append(f"{self.sheet.name}: the column {header!r} is kept as {name}")
            if not cells.count():
                continue
            if stored.get(name) == pl.String or names_an_id(name):
                columns.append(without_missing(cells))
                continue
            column, doubt = typed(cells, self.sheet.separator)
            if doubt:
                kind = "text" if column.dtype == pl.String else "numbers"
                report.notes.append(f"{self.sheet.name}: the column {header!r} is kept as {kind}: {doubt}")
            if column.count():
                columns.append(column)
        return columns


def nearest_id(name: str, known: Collection[str]) -> str:
    """A suggestion for an unknown id. Spreadsheets drop leading zeros."""
    if len(known) > 2000:  # Comparing each of many unknown ids with all of these would take minutes.
        return ""
    alike = [each for each in known if each.casefold().lstrip("0") == name.casefold().lstrip("0")]
    return f" Did you mean {alike[0]}?" if alike else did_you_mean(name, known)


def _quoted(cell: str | None) -> str:
    return "" if cell is None else f"{cell[:60]!r} "


def _usable(name: str, taken: Collection[str], prefix: str) -> str:
    while name in taken or name in _reserved_words():
        name = f"{prefix}_{name}"
    return name


@cache
def _reserved_words() -> frozenset[str]:
    query = (
        "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
    )
    with duckdb.connect() as connection:
        return frozenset(word for (word,) in connection.sql(query).fetchall())
