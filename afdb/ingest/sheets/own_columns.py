"""The columns of a sheet that are none of afdb's: their names and their types."""

import re
from collections.abc import Collection
from functools import cache

import duckdb
import polars as pl

from afdb.formats.tiers.segments import numbered
from afdb.ingest.report import Report
from afdb.ingest.sheets.cells import dates, typed, without_missing, without_unit
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import names_an_id, snake_case

_DATE_ORDER = re.compile(r" ?\((dmy|mdy)\)$")
_KINDS = {pl.String: "text", pl.Boolean: "yes or no", pl.Date: "dates"}


def own_columns(
    form: Form,
    stored: pl.Schema,
    taken: Collection[str],
    prefix: str,
    report: Report,
    erased: Collection[str] = (),
) -> list[pl.Series]:
    """The other columns, typed, under names that SQL can use and that are not `taken` or `erased`."""
    names = [_usable(_own_name(header), taken, prefix) for header in form.others]
    columns = []
    for header, name in zip(form.others, numbered(names), strict=True):
        cells, doubt = without_missing(form.sheet.cells[header].alias(name)), None
        if name in erased or _own_name(header) in erased:
            report.notes.append(
                f"{form.sheet.name}: {header!r} is left out, since `afdb forget` has erased it"
            )
            continue
        if _DATE_ORDER.search(header):
            cells = dates(cells, form.day_first(header))[0].cast(pl.String).fill_null(cells)
        if cells.count() and stored.get(name) != pl.String and not names_an_id(name):
            cells, unit = without_unit(cells)
            cells, doubt = typed(cells, form.sheet.separator, form.day_first(header))
            doubt = doubt or (unit and f"they are in {unit}")
        kind = _KINDS.get(cells.dtype.base_type(), "numbers")
        if name != _own_name(header):
            report.notes.append(f"{form.sheet.name}: the column {header!r} is kept as {name}")
        if doubt:
            report.notes.append(f"{form.sheet.name}: the column {header!r} is kept as {kind}: {doubt}")
        if form.origins is None:
            fate = f"your own column {name} ({kind})" if cells.count() else "empty"
            report.accounts[form.sheet.name][form.shown(header)] = fate
        if cells.count():
            columns.append(cells)
    return columns


def _own_name(header: str) -> str:
    # In a name that the user gives, `(dmy)` only says how to read the cells.
    return snake_case(_DATE_ORDER.sub("", header))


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
