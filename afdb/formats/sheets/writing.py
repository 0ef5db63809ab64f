"""Writing a table as CSV, TSV, JSON, Parquet, xlsx or SPSS, so that its text stays text."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus, whole_file
from afdb.progress import log

SUFFIXES = (".csv", ".tsv", ".json", ".parquet", ".xlsx", ".sav")

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
# The longest cell: in UTF-16 units for Excel, in bytes for SPSS.
LONGEST_TEXT = 32_767
# SPSS files are built in memory.
SPSS_CELLS = 100_000_000

_SPSS_NAME_BYTES = 64
_SPSS_KEYWORDS = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
_EXCEL_TIMES = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}

# A lone `-` or SAMPA's `@U` can call nothing. Leading apostrophes count, which makes escaping reversible.
_FORMULA = r"(?s)^'*\s*(=.|[+-].*[\p{L}\p{N}]|@.*[(|!])"
_NUMBER = r"^[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def table_path(path: str | PathLike[str]) -> Path:
    """The path, once it is known that a table may go there. Ask before a long job."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise AfdbError(f"{path}: the name must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}")
    outside_corpus(path)
    return Path(path)


def write_table(
    rows: pl.DataFrame | Iterable[pl.DataFrame],
    path: str | PathLike[str],
    descriptions: Mapping[str, str] | None = None,
) -> None:
    """Write one frame, or at least one batch, in the format that the file's extension names.

    `descriptions` of the columns become SPSS's variable labels.
    """
    batches = [rows] if isinstance(rows, pl.DataFrame) else rows
    suffix = table_path(path).suffix.lower()
    with whole_file(path) as draft:
        if suffix == ".parquet":
            _write_parquet(batches, draft)
        elif suffix in (".xlsx", ".sav"):
            cells = (_widened(flattened(batch)) for batch in batches)
            try:
                _write_xlsx(cells, draft) if suffix == ".xlsx" else _write_sav(
                    cells, draft, descriptions or {}
                )
            except ValueError as error:
                raise AfdbError(f"{path}: {error}. Use .csv or .parquet.") from error
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                separator = "\t" if suffix == ".tsv" else ","
                file.writelines(_json_parts(batches) if suffix == ".json" else _csv_parts(batches, separator))


def csv_text(rows: pl.DataFrame, separator: str = ",") -> str:
    return "".join(_csv_parts([rows], separator))


def json_text(rows: pl.DataFrame) -> str:
    """A list of row objects. NaN and infinity, which JSON lacks, are null."""
    return "".join(_json_parts([rows]))


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists and structures as JSON text, and rare types as text, for formats whose cells hold one value."""
    return _each_column(rows, _flat)


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return _spelled(column, lambda cell: json.dumps(cell, ensure_ascii=False, default=str))
    if column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return _spelled(column, lambda cell: cell.hex() if isinstance(cell, bytes) else str(cell))
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Null) else column


def _spelled(column: pl.Series, spell: Callable[[object], str]) -> pl.Series:
    cells = [None if cell is None else spell(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def _widened(rows: pl.DataFrame) -> pl.DataFrame:
    """Single precision as double. Scores keep every digit, or flooring them again would lose 1/256."""

    def widen(column: pl.Series) -> pl.Series:
        if column.dtype != pl.Float32:
            return column
        exact = column.cast(pl.Float64)
        return exact if (exact * 256 % 1 == 0).all() else column.cast(pl.String).cast(pl.Float64)

    return _each_column(rows, widen)


def _each_column(rows: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    # Not by name: polars would take a column named `*` or `^a$` for a pattern.
    return pl.DataFrame({column.name: change(column) for column in rows})


def _csv_parts(batches: Iterable[pl.DataFrame], separator: str) -> Iterator[str]:
    for index, batch in enumerate(batches):
        if index == 0 and batch.width:
            names = _without_formulas(pl.Series(batch.columns)).to_frame().transpose()
            yield names.write_csv(separator=separator, include_header=False)
        cells = _each_column(_widened(flattened(batch)), _without_formulas)
        yield cells.write_csv(separator=separator, include_header=False)


def _without_formulas(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    return column.to_frame("cells").select(escaped(pl.col("cells"))).to_series()


def _json_parts(batches: Iterable[pl.DataFrame]) -> Iterator[str]:
    yield "["
    for index, batch in enumerate(batch for batch in batches if batch.height):
        # polars cannot write bytes as JSON, at any depth.
        cells = _each_column(batch, lambda column: _flat(column) if "Binary" in str(column.dtype) else column)
        yield "," * (index > 0) + _widened(cells).write_json()[1:-1]
    yield "]\n"


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    tables = (batch.to_arrow(compat_level=pl.CompatLevel.oldest()) for batch in batches)
    first = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_xlsx(batches: Iterable[pl.DataFrame], path: Path) -> None:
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


def _write_sav(batches: Iterable[pl.DataFrame], path: Path, descriptions: Mapping[str, str]) -> None:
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


def escaped(cells: pl.Expr) -> pl.Expr:
    """Text with an apostrophe before each formula."""
    return pl.when(_is_formula(cells)).then("'" + cells).otherwise(cells).name.keep()


def unescaped(cells: pl.Expr) -> pl.Expr:
    """The inverse of `escaped`."""
    bare = cells.str.strip_prefix("'")
    return pl.when(_is_formula(bare)).then(bare).otherwise(cells).name.keep()


def _is_formula(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
