"""A sheet whose headers are matched to afdb's columns, read column by column."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike

import polars as pl

from afdb.errors import AfdbError, some
from afdb.formats.sheets.grids import Legend
from afdb.formats.sheets.reading import Sheet, frame_sheet, read_sheets
from afdb.formats.tiers.segments import numbered
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import (
    dates,
    is_ambiguous_number,
    means_missing,
    numbers,
    puts_day_first,
    short_year_advice,
    without_missing,
)
from afdb.ingest.sheets.groups import under_groups
from afdb.ingest.sheets.headers import (
    Aliases,
    candidates,
    legend_in,
    names_an_id,
    plain,
    recognise,
    snake_case,
    without_remark,
)
from afdb.ingest.sheets.identifying import BIRTH_DATES, identifies
from afdb.ingest.sheets.options import SheetOptions

MAX_ID_CHARACTERS = 200

SheetSource = str | PathLike[str] | pl.DataFrame
# Whether the cells under a header can be one of afdb's columns. It raises where only the user can tell.
CellCheck = Callable[["Form", str, str], bool]

_SET = "--set"
_IDS = ("speaker_id", "recording_id", "text_id", "file", "rater")
# A legend of these only explains numbers, such as the ends of a scale.
MEASURES = ("value", "days_since_treatment", "visit_date")


def sheets_in(source: SheetSource, options: SheetOptions, *aliases: Aliases) -> list[Sheet]:
    """A source's tables. The header is the row that has most of the names of one of `aliases`."""
    if isinstance(source, pl.DataFrame):
        return [frame_sheet("the data frame", source)]

    def count(cells: list[str]) -> int:
        # Most rows hold data, and a number is no header.
        names = [options.peek(cell) for cell in cells if options.columns or not cell.isdigit()]
        return max(len(recognise(names, each)) for each in aliases)

    return read_sheets(source, count, under_groups)


def known_headers(headers: list[str], options: SheetOptions, aliases: Aliases) -> dict[str, str]:
    """afdb's columns that the headers name, once the user's names are given to them."""
    return recognise([options.peek(header) for header in headers], aliases)


@dataclass(frozen=True)
class Form:
    """`known` gives the header of each of afdb's columns that the sheet has."""

    sheet: Sheet
    known: dict[str, str] = field(default_factory=dict)
    # Headers that are read elsewhere, or not at all.
    ignored: Collection[str] = ()
    # Where the rows came from, if not from the rows of a sheet.
    origins: pl.Series | None = None
    # The sheet's own header, for each column that the user has named.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # Why a column is not stored, by its header.
    left_out: Mapping[str, str] = field(default_factory=dict)
    # The columns that the user says have no other codes for missing values.
    settled: Collection[str] = ()
    # The codes of the columns in which they have given way to their labels.
    codes: Mapping[str, pl.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, sheet: Sheet, options: SheetOptions) -> "Form":
        """A sheet with the user's names for its columns, and without the codes that mean missing."""
        given = options.names_for(sheet.cells.columns)
        kept = [header for header in sheet.cells.columns if given.get(header) != ""]
        columns, legends, renamed, settled, codes = [], {}, {}, [], {}
        for header, name in zip(kept, numbered(given.get(header, header) for header in kept), strict=True):
            legend = legend_in(name) or legend_in(header) or sheet.legends.get(header, {})
            legend = legend or legend_in(sheet.descriptions.get(header, ""))
            name = without_remark(name) if header in given and legend_in(name) else name
            missing, is_settled = options.missing_in(header, name)
            missing += [code for code, label in legend.items() if means_missing(label)]
            cells = sheet.cells[header].alias(name)
            if missing and not names_an_id(name):
                cells = cells.set((cells.is_in(missing) | _bare(cells).is_in(missing)).fill_null(False), None)
            if legend := {code: label for code, label in legend.items() if code not in missing}:
                legends[name] = legend
                # A scale that names only its ends, such as 1 `poor` to 7 `good`, stays a scale.
                if header in sheet.legends and cells.drop_nulls().is_in(list(legend)).all():
                    codes[name], cells = cells, cells.replace(legends.pop(name))
            if header in given:
                renamed[name] = header
            if is_settled:
                settled.append(name)
            columns.append(cells)
        dropped = {header: "dropped by --column" for header in given if header not in kept}
        sheet = replace(sheet, cells=pl.DataFrame(columns), legends=legends)
        return cls(sheet, renamed=renamed, left_out=dropped, settled=settled, codes=codes)

    @classmethod
    def correction(cls, rows: pl.DataFrame, columns: Collection[str]) -> "Form":
        """Values from `--set`. No alias applies: a study's own `status` or `session` is not role or visit."""
        known = {name: name for name in rows.columns if name in columns}
        return cls(frame_sheet(_SET, rows), known, origins=pl.Series([_SET] * rows.height))

    def matched(self, aliases: Aliases, fits: CellCheck = lambda form, column, header: True) -> "Form":
        """With the other headers known whose name and cells both fit one of afdb's columns."""
        form = self
        for column in [column for column in aliases if column not in self.known]:
            if (header := form._header_for(column, aliases, fits)) is not None:
                form = replace(form, known={**form.known, column: header})
                if header in form.sheet.legends and column not in (*_IDS, *MEASURES):
                    form = form.with_cells(form._fully_decoded(header))
        return form

    def _header_for(self, column: str, aliases: Aliases, fits: CellCheck) -> str | None:
        if column in self.renamed and column in self.others:
            return column
        for group in candidates(self.others, column, aliases):
            fitting = [header for header in group if fits(self, column, header)]
            filled = [header for header in fitting if self.sheet.cells[header].count()] or fitting
            if not filled:
                continue
            first = filled[0]
            twins = [each for each in self.others if plain(each) in (plain(first), f"{plain(first)} 2")]
            twins = [each for each in twins if each not in group]
            for rival in [*filled, *twins]:
                if not self.sheet.cells[rival].equals(self.sheet.cells[first]):
                    if rival in twins or plain(rival) == plain(first):
                        raise AfdbError(f"{self.sheet.name}: two columns are called {first!r}. Rename one.")
                    raise AfdbError(
                        f"{self.sheet.name}: both {first!r} and {rival!r} could be {column}. "
                        f"Choose with --column '{first}={column}' or --column '{rival}={column}'."
                    )
            return first
        return None

    def decoded(self, header: str) -> pl.Series:
        """A column's cells, with the labels of its legend for the codes that it explains."""
        cells = without_missing(self.sheet.cells[header])
        legend: Legend = self.sheet.legends.get(header, {})
        return _bare(cells).replace(legend) if legend else cells

    def _fully_decoded(self, header: str) -> pl.Series:
        cells = _bare(self.sheet.cells[header])
        unexplained = cells.str.contains(r"^-?\d+$") & ~cells.is_in(list(self.sheet.legends[header]))
        if len(stray := cells.filter(unexplained)):
            raise AfdbError(
                f"{self.sheet.name}: the legend of {self.shown(header)!r} does not explain {stray[0]!r}. "
                f"Add it to the legend, or give --missing '{without_remark(header)}={stray[0]}'."
            )
        return self.decoded(header)

    def with_cells(self, *columns: pl.Series) -> "Form":
        """With these columns added, or in the place of those of their names."""
        cells = {column.name: column for column in [*self.sheet.cells, *columns]}
        return replace(self, sheet=replace(self.sheet, cells=pl.DataFrame(cells)))

    def part(self, columns: Collection[str], others: Collection[str] = ()) -> "Form":
        """The form with only these of afdb's columns, and these of the other headers."""
        known = {column: header for column, header in self.known.items() if column in columns}
        ignored = [header for header in self.sheet.cells.columns if header not in others]
        return replace(self, known=known, ignored=ignored)

    def shown(self, header: str) -> str:
        """A header as the sheet has it."""
        return self.renamed.get(header, header)

    def account_for(self, report: Report) -> None:
        """Say which of afdb's columns each header is, and which are left out. `own_columns` adds the rest."""
        if self.origins is not None:
            return
        name, account = self.sheet.name, report.accounts[self.sheet.name]
        columns = {header: column for column, header in self.known.items()}
        for header in dict.fromkeys([*self.sheet.cells.columns, *self.left_out]):
            if header in columns:
                by_legend = header in self.sheet.legends and columns[header] not in (*_IDS, *MEASURES)
                account[self.shown(header)] = columns[header] + (", by its legend" if by_legend else "")
            elif header in self.left_out:
                account[self.shown(header)] = f"left out: {self.left_out[header]}"
            else:
                account.setdefault(self.shown(header), "not read")
        if personal := [header for header in self.left_out if header in self.sheet.cells.columns]:
            report.notes.append(
                f"{name}: left out, since they identify people: "
                f"{some(map(repr, map(self.shown, personal)), 20)}. "
                f"To store one, give it a name, as in --column '{self.shown(personal[0])}=NAME'."
            )
        if self.sheet.skipped:
            report.notes.append(
                f"{name}, row {some(self.sheet.skipped, 12)}: left out, as a heading, total or note"
            )

    @property
    def is_correction(self) -> bool:
        return self.sheet.name == _SET

    @property
    def others(self) -> list[str]:
        used = {*self.known.values(), *self.ignored, *self.left_out}
        return [header for header in self.sheet.cells.columns if header not in used]

    @property
    def birth_headers(self) -> list[str]:
        """The columns of birth dates, whether or not the user has them stored."""
        named = [header for header in self.renamed if header in self.sheet.cells.columns]
        kinds = {
            **{header: identifies(header, self.sheet.cells[header]) for header in named},
            **self.left_out,
        }
        return [header for header, kind in kinds.items() if kind == BIRTH_DATES]

    @property
    def verbatim(self) -> list[str]:
        """The columns that a correction takes as they come: the empty ones, and free text."""
        always = ("treatment", "visit")
        known = [name for name in self.known if name in always or not self.text(name).count()]
        return [*known, *map(snake_case, self.others)]

    def day_first(self, header: str) -> bool | None:
        """What a header such as `Date (dd/mm/yyyy)`, or else the sheet's other dates, say of the order."""
        order = re.search(r"\b(?:([djt]+\W?m+)|m+\W?d+)\W?[yaj]+\b", f"{header} {self.shown(header)}".lower())
        return bool(order[1]) if order else self._day_first

    @cached_property
    def _day_first(self) -> bool | None:
        return puts_day_first(self.sheet.cells)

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
        cause, coded = f"is out of range ({lowest:g} to {highest:g})", cells.str.contains(r"^-|^(99|88|77)")
        self.refuse(column, outside & ~coded, cause, report)
        self.refuse(column, outside & coded, f"{cause}. If it means missing, name it with --missing.", report)
        return values.set(outside.fill_null(False), None)

    def dates(self, column: str, report: Report) -> pl.Series:
        cells, header = without_missing(self.text(column)), self.known.get(column, column)
        days, ambiguous = dates(cells, self.day_first(header) if cells.count() else None)
        if ambiguous:
            raise AfdbError(
                f"{self.sheet.name}: {header} {ambiguous!r} may have the day or the month first. "
                f"Give --column '{self.shown(header)}={column} (dmy)' or '(mdy)', "
                "or write dates as 2024-01-31."
            )
        unread = days.is_null() & cells.is_not_null()
        advice = short_year_advice(cells.filter(unread), self.shown(header), column)
        self.refuse(column, unread, f"is not a date such as 2024-01-31{advice}", report)
        return days


def _bare(cells: pl.Series) -> pl.Series:
    """Codes without the decimals or the time of day that a program has added."""
    return cells.str.replace(r"^(-?\d+)[.,]0+$|^(\S+) 0?0:00(:00)?$", "$1$2")


def _quoted(cell: str | None) -> str:
    return "" if cell is None else f"{cell[:60]!r} "
