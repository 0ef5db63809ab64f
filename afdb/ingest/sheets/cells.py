"""Numbers, dates, truth values and missing values as people type them."""

import re
from datetime import date

import polars as pl

MISSING = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "#null!", "nan", "null", "-", "--", "–", "—", ".", "?", "nvt", "n.v.t."}
    | {"unknown", "missing", "not available", "not applicable", "onbekend", "unbekannt", "inconnu"}
    | {"k.a.", "k. a.", "ontbreekt", "fehlend", "manquant", "inconnue", "non renseigné"}
)

TRUTH = {
    **dict.fromkeys(("true", "yes", "checked", "ja", "oui", "waar", "wahr"), True),
    **dict.fromkeys(("false", "no", "unchecked", "nee", "nein", "non", "onwaar", "falsch"), False),
}

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_DATE = re.compile(r"(\d{1,4})([-/. ])\s?(\d{1,2})\2\s?(\d{1,4})", re.ASCII)
_TIME = re.compile(r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M|Z|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_NAMED_MONTH = re.compile(r"(?:(\d\d?)\w{0,2}\W+)?([^\W\d]{3,9})\W+(?:(\d\d?)\w{0,2}\W+)?(\d{4})")
_SHORT_YEAR = re.compile(r"(\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]+)(\d\d)")
_MONTHS = (
    "jan fe[bv]|fév m[aä]r|mrt|maart a[pv]r ma[iy]|mei jun|juin jul|juil aug|ao[uû] sep o[ck]t nov d[eé][cz]"
)
_SERIAL_DAYS = (10_000, 60_000)
_DATE_NAME = re.compile(r"date|datum|_on$")

# Castor writes these for a value that is missing, and Excel for a formula without a result.
_MARKED_MISSING = r"^(##user_missing_\d+##|missing \(.*\)|#(div/0|value|ref|num)!)$"
_NO_ANSWER = re.compile(
    r"(not|niet|nicht) (rated|asked|done|known|assessed|scored|answered|ingevuld|beoordeeld|bewertet)"
    r"|no (answer|data|rating|response)|refused|don.?t know|can.?(no)?t .*|unrate?able|not \w+able"
    r"|niet te \w+|weet (ik )?niet|geen (antwoord|oordeel)|nicht \w+bar|wei(ß|ss) nicht|keine angabe"
    r"|non (\w+able|[eé]valu[eé]e?|faite?)|ne sait pas|sans r[eé]ponse",
    re.IGNORECASE,
)
_NUMBER_CODE = r"^(-9|-?99+|-9+[5-8]|99+[5-8]|-?(888+|777+)|-?(77|88)|9[78])([.,]0+)?$"
_DATE_CODE = r"^(\d\d?[-/.]\d\d?[-/.](YEAR)|(YEAR)-\d\d-\d\d)\b".replace("YEAR", r"2[2-9]\d\d|9999|1900|1899")
_UNIT = r"(?i)^([+-]?[\d.,]+) ?(kg|lbs?|cm|mm|gy|mg|ml|hz|db|%|kg/m[2²])?$"


def without_missing(cells: pl.Series) -> pl.Series:
    lower = cells.str.to_lowercase()
    return cells.set((lower.is_in(MISSING) | lower.str.contains(_MARKED_MISSING)).fill_null(False), None)


def means_missing(label: str) -> bool:
    """Whether a code's label says that there is no value."""
    return label.lower() in MISSING or _NO_ANSWER.fullmatch(label) is not None


def without_unit(cells: pl.Series) -> tuple[pl.Series, str | None]:
    """The bare numbers of a column such as `80 kg`, and its unit. With two units it stays as it is."""
    if not cells.str.contains(r"^[+-]?[\d.,]+ ?[\p{L}%]").any():
        return cells, None
    filled = without_missing(cells).drop_nulls()
    units = filled.str.extract(_UNIT, 2).drop_nulls()
    if not filled.str.contains(_UNIT).all() or units.str.to_lowercase().n_unique() != 1:
        return cells, None
    return cells.str.replace(_UNIT, "$1"), units[0]


def small_codes(cells: pl.Series, separator: str | None, top: int = 2) -> list[str]:
    """A 9 among many whole numbers up to `top`, and a -1 among positive numbers that keep clear of it."""
    coded = cells.is_in(["9", "-1"])
    if not coded.any() or (others := numbers(cells, separator).filter(~coded).drop_nulls()).is_empty():
        return []
    values = others.to_list()
    many = len(values) >= 2 * top + 1
    suspect = {
        "9": many and set(values) <= set(range(top + 1)),
        "-1": min(values) >= 10 or (len(values) >= 4 and min(values) >= 1),
    }
    return [code for code in cells.filter(coded).unique(maintain_order=True) if suspect[code]]


def missing_codes(cells: pl.Series, separator: str | None) -> list[str]:
    """The cells such as -99, 999 or 01-01-2999 that stand far apart from the column's other values."""
    cells = cells.drop_nulls().unique(maintain_order=True)
    found = cells.filter(cells.str.contains(_DATE_CODE)).to_list()
    if (coded := cells.str.contains(_NUMBER_CODE)).any():
        values = numbers(cells, separator)
        others = values.filter(~coded).drop_nulls().to_list()
        reach = 3 * max(map(abs, others), default=33)
        found += [
            cell
            for cell, value in zip(cells.filter(coded), values.filter(coded), strict=True)
            if abs(value) > (reach if abs(value) > 98 else 2.5 * reach) or value < 0 <= min(others, default=0)
        ]
    return found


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


def typed(
    cells: pl.Series, separator: str | None, day_first: bool | None = None
) -> tuple[pl.Series, str | None]:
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
    timed = filled.str.contains(r"\d:\d") & ~filled.str.contains(r"[ T]0?0:00(:00(\.0+)?)?$")
    if timed.any() or not filled.str.contains(r"\d{4}").all():
        return values, None
    days, ambiguous = dates(values, day_first)
    if ambiguous:
        return values, f"{ambiguous!r} may have the day or the month first; write dates as 2024-01-31"
    return (days if days.count() == len(filled) else values), None


def dates(cells: pl.Series, day_first: bool | None = None) -> tuple[pl.Series, str | None]:
    """Dates, null where a cell is none; and a cell that could be read either way, which leaves all null.

    The column's own cells say whether the day comes first. `day_first` decides where they do not,
    and shows that a year of two digits comes last.
    """
    spellings = cells.drop_nulls().unique(maintain_order=True)
    day, month = (
        {cell: _date(_with_century(cell, day_first), order) for cell in spellings} for order in (True, False)
    )
    lead = sum(map(bool, day.values())) - sum(map(bool, month.values()))
    reading = day if (lead > 0 if lead else day_first) else month
    doubtful = (cell for cell in spellings if not lead and day_first is None and day[cell] != month[cell])
    if ambiguous := next(doubtful, None):
        reading = {}
    return pl.Series(cells.name, map(reading.get, cells), pl.Date), ambiguous


def short_year_advice(cells: pl.Series, header: str, name: str) -> str:
    """The option that makes dates such as `14-03-21` readable, if the column has any."""
    if not any(_SHORT_YEAR.fullmatch(cell) for cell in cells.drop_nulls().unique()):
        return ""
    return f". If the year comes last, give its sheet --column '{header}={name} (dmy)' or '(mdy)'"


def puts_day_first(cells: pl.DataFrame) -> bool | None:
    """Whether a sheet's dates have the day first, if some show it and none contradict them."""
    late = r"(1[3-9]|2\d|3[01])"
    day, month = (
        any(column.str.contains(pattern).any() for column in cells)
        for pattern in (rf"^{late}[-/]\d\d?[-/]\d{{4}}", rf"^\d\d?[-/]{late}[-/]\d{{4}}")
    )
    return None if day == month else day


def month_number(name: str) -> int | None:
    """Of a month's name or its start, in English, Dutch, German or French."""
    months = enumerate(_MONTHS.split(), 1)
    return next((number for number, start in months if re.match(start, name, re.IGNORECASE)), None)


def _with_century(cell: str, day_first: bool | None) -> str:
    """`14-Mar-21` in full, as the latest such year that has begun. `14-03-21` could start with its year."""
    parts = _SHORT_YEAR.fullmatch(cell)
    if not parts or (day_first is None and parts[2].isdigit()):
        return cell
    this_year = date.today().year
    return f"{parts[1]}{this_year - (this_year - int(parts[3])) % 100}"


def _date(cell: str, day_first: bool) -> date | None:
    cell = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", _TIME.sub("", cell))
    if named := _NAMED_MONTH.fullmatch(cell):
        year, month, day = named[4], str(month_number(named[2]) or 0), named[1] or named[3] or "0"
    elif parts := _DATE.fullmatch(cell):
        year, month, day = parts[1], parts[3], parts[4]
        if len(year) < 4:
            year, month, day = (day, month, year) if day_first or parts[2] == "." else (day, year, month)
    else:
        return None
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except ValueError:
        return None
