"""Excel and SPSS files, from batches of flat cells. A table that a format cannot hold is a ValueError."""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from afdb.progress import log

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
# The longest cell: in UTF-16 units for Excel, in bytes for SPSS.
LONGEST_TEXT = 32_767
# SPSS files are built in memory.
SPSS_CELLS = 100_000_000

_SPSS_NAME_BYTES = 64
_SPSS_KEYWORDS = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
_EXCEL_TIMES = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}


def write_xlsx(batches: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    rows = _gathered(batches, "Excel", cells=(EXCEL_ROWS - 1) * EXCEL_COLUMNS, height=EXCEL_ROWS - 1)
    if rows.width > EXCEL_COLUMNS:
        raise ValueError(f"Excel holds at most {EXCEL_COLUMNS:,} columns")
    content = io.BytesIO()
    # Without `in_memory`, the cells would pass through the temporary folder.
    book = xlsxwriter.Workbook(content, {"in_memory": True, "use_zip64": True})
    sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
    for index, column in enumerate(rows):
        sheet.write_string(0, index, column.name, bold)
        sheet.set_column(index, index, max(12, min(len(column.name) + 2, 40)))
        _write_excel_column(book, sheet, index, column)
    sheet.freeze_panes(1, 0)
    book.close()
    path.write_bytes(content.getbuffer())


def _write_excel_column(book: Any, sheet: Any, index: int, column: pl.Series) -> None:
    """Each cell is written as its type, since xlsxwriter would take `=A1` for a formula."""
    style, write = None, sheet.write_number
    if column.dtype == pl.String:
        # The text format keeps `007` as it is when someone edits the cell.
        style, write = book.add_format({"num_format": "@"}), sheet.write_string
    elif column.dtype == pl.Boolean:
        write = sheet.write_boolean
    elif column.dtype.is_temporal():
        style = book.add_format({"num_format": _EXCEL_TIMES[column.dtype.base_type()]})
        write = sheet.write_datetime
    for row, cell in enumerate(column.to_list(), 1):
        if cell is not None and write(row, index, cell, style):
            raise ValueError(f"row {row} of {column.name} is over Excel's {LONGEST_TEXT:,} characters a cell")


def write_sav(batches: Iterable[pl.DataFrame], path: Path, descriptions: Mapping[str, str]) -> None:
    import pyreadstat

    rows = _gathered(batches, "An SPSS file", cells=SPSS_CELLS, height=SPSS_CELLS)
    for column in rows:
        if column.dtype == pl.String and (column.str.len_bytes() > LONGEST_TEXT).any():
            raise ValueError(f"a cell of {column.name} is over SPSS's {LONGEST_TEXT:,} bytes")
    names = _spss_names(rows.columns)
    if renamed := [f"{old} as {new}" for old, new in names.items() if old != new]:
        log.warning("For SPSS's rules on names, wrote %s", ", ".join(renamed))
    labels = {new: descriptions.get(old, old if old != new else None) for old, new in names.items()}
    try:
        pyreadstat.write_sav(
            pl.DataFrame({names[column.name]: column for column in rows}),
            str(path),
            column_labels={name: _cut(label, 255) for name, label in labels.items() if label},
            variable_format={
                names[column.name]: _spss_format(column) for column in rows if column.dtype.is_numeric()
            },
            row_compress=True,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise OSError(str(error)) from error


def _spss_format(column: pl.Series) -> str:
    """SPSS's two decimals by default would show a small p-value as zero."""
    return "F12.4" if column.dtype.is_float() else "F12.0"


def _spss_names(columns: list[str]) -> dict[str, str]:
    """Legal names, which differ in more than case. Those that are legal already keep their spelling."""
    legal = {}
    for column in columns:
        name = re.sub(r"[^\w.]+", "_", column).strip("_.")
        if not name[:1].isalpha() or name.lower() in _SPSS_KEYWORDS:
            name = f"v_{name}"
        legal[column] = _cut(name, _SPSS_NAME_BYTES).rstrip("_.")
    names: dict[str, str] = {}
    taken = set()
    for column in sorted(columns, key=lambda column: legal[column] != column):
        name, count = legal[column], 1
        while name.casefold() in taken:
            count += 1
            name = f"{_cut(legal[column], _SPSS_NAME_BYTES - 8)}_{count}"
        names[column] = name
        taken.add(name.casefold())
    return names


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _gathered(batches: Iterable[pl.DataFrame], holder: str, *, cells: int, height: int) -> pl.DataFrame:
    """All rows, in the types that both programs have. Too many are refused before the rest is read."""
    kept, count = [], 0
    for batch in batches:
        kept.append(batch)
        count += batch.height
        if count > (limit := min(height, cells // max(batch.width, 1))):
            raise ValueError(f"{holder} holds at most {limit:,} rows of this table")
    return pl.DataFrame({column.name: _storable(column) for column in pl.concat(kept)})


def _storable(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() or column.dtype.is_decimal():
        numbers = column.cast(pl.Float64)
        return numbers.set(~numbers.is_finite().fill_null(False), None)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
        return column.cast(pl.String)  # As numbers they would lose their last digits.
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.replace_time_zone(None)
    return column
