"""Numbers, dates and truth values as people type them."""

import re
from datetime import date

import polars as pl

MISSING = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "#null!", "nan", "null", "-", "--", "–", "—", ".", "?", "nvt", "n.v.t."}
    | {"unknown", "missing", "not available", "not applicable", "onbekend", "unbekannt"}
)

TRUTH = {
    **dict.fromkeys(("true", "yes", "checked", "ja", "waar", "wahr"), True),
    **dict.fromkeys(("false", "no", "unchecked", "nee", "nein", "onwaar", "falsch"), False),
}

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[ T]0?0:00(?::00(?:\.0+)?)?)?", re.ASCII)
_SERIAL_DAYS = (10_000, 60_000)
_DATE_NAME = re.compile(r"date|datum|_on$")
_NAMED_MONTH_DATES = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")


def without_missing(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def is_ambiguous_number(cell: str) -> bool:
    return _EITHER.fullmatch(cell) is not None


def numbers(cells: pl.Series, separator: str | None) -> pl.Series:
    """Null where a cell is no number, or is one like `1,234` that the column leaves ambiguous."""
    usual = "," if separator == ";" else "."
    values = cells.cast(pl.Float64, strict=False)
    if usual == "." and values.null_count() == cells.null_count():
        return values.set(~values.is_finite().fill_null(True), None)
    spellings = {cell: cell.replace("−", "-") for cell in cells.drop_nulls().unique()}
    marks = {_decimal_mark(cell) for cell in spellings.values() if not is_ambiguous_number(cell)} - {None}
    read = {cell: _number(spelling, marks, usual) for cell, spelling in spellings.items()}
    return pl.Series(cells.name, map(read.get, cells), pl.Float64)


def _decimal_mark(cell: str) -> str | None:
    if grouped := _GROUPED.fullmatch(cell):
        return grouped[2] or {".": ",", ",": "."}.get(grouped[1])
    return next((mark for mark in ".," if mark in cell), None) if _NUMBER.fullmatch(cell) else None


def _number(cell: str, marks: set[str | None], usual: str) -> float | None:
    if either := _EITHER.fullmatch(cell):
        if len(marks) > 1 or (not marks and either[1] != usual):
            return None
        return float(cell.replace(either[1], "." if either[1] in (marks or {usual}) else ""))
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def typed(cells: pl.Series, separator: str | None) -> tuple[pl.Series, str | None]:
    """A column as truth values, numbers or dates if all its cells are, else as text; and any doubt."""
    values = without_missing(cells)
    filled = values.drop_nulls()
    if filled.is_empty():
        return values, None
    if filled.str.to_lowercase().is_in(list(TRUTH)).all():
        return values.str.to_lowercase().replace_strict(TRUTH, return_dtype=pl.Boolean), None
    # A leading zero or a great length marks a code.
    if filled.str.contains(r"^(0\d+|\d{16,})$").any():
        return values, None
    read = numbers(values, separator)
    if not len(others := values.filter(read.is_null()).drop_nulls()):
        whole = ((read == read.round()) & (read.abs() < 2**53)).all()
        serial = read.is_between(*_SERIAL_DAYS).all() and _DATE_NAME.search(cells.name)
        doubt = "they look like a spreadsheet's day numbers, not dates" if serial else None
        return read.cast(pl.Int64) if whole else read, doubt
    if is_ambiguous_number(others[0]):
        return values, f"the mark in {others[0]!r} may be for decimals or for thousands"
    if 2 * len(others) < len(filled):
        return values, f"{others[0]!r} is not a number"
    if others.str.contains(r"^[+-]?\d+([.,]\d+)? ?[\p{L}%]{1,6}$").all():
        return values, f"{others[0]!r} is not a number; put a unit in the header"
    return _dates(values)


def _dates(values: pl.Series) -> tuple[pl.Series, str | None]:
    spellings = values.drop_nulls().unique(maintain_order=True)
    if not spellings.str.contains(r"\d{4}").all():
        return values, None
    readings = []
    for day_first in (True, False):
        reading = {}
        for cell in spellings:
            if (day := _date(cell, day_first)) is None:
                break
            reading[cell] = day
        else:
            readings.append(reading)
    if readings and readings[0] != readings[-1]:
        doubtful = next(cell for cell in spellings if readings[0][cell] != readings[-1][cell])
        return values, f"{doubtful!r} may have the day or the month first; write dates as 2024-01-31"
    return (pl.Series(values.name, map(readings[0].get, values), pl.Date) if readings else values), None


def _date(cell: str, day_first: bool) -> date | None:
    if not (parts := _DATE.fullmatch(cell)):
        days = (pl.Series([cell]).str.to_date(form, strict=False).item() for form in _NAMED_MONTH_DATES)
        return next(filter(None, days), None)
    first, second, third = int(parts[1]), int(parts[3]), int(parts[4])
    try:
        if len(parts[1]) == 4:
            return date(first, second, third)
        return date(third, second, first) if day_first or parts[2] == "." else date(third, first, second)
    except ValueError:
        return None
