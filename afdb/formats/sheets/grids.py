"""The cells of a CSV, Excel, SPSS, Stata or Parquet file, all as text, so that `007` stays `007`."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import StringIO
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError
from afdb.formats.sheets.limits import MAX_CELL_CHARACTERS, MAX_MEGABYTES, check_size
from afdb.formats.sheets.workbooks import read_tabs

SEPARATORS = ",;\t|"
_EXCEL = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_STATISTICAL = {".sav", ".zsav", ".dta"}
SHEET_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt", ".parquet"} | _EXCEL | _STATISTICAL)

Row = Sequence[str | None]
# What each code of a column stands for.
Legend = Mapping[str, str]


@dataclass(frozen=True)
class Grid:
    """One way to read a file: a workbook's tab, or text cut at one separator.

    `first_row` is the number that a spreadsheet or SPSS shows beside the first of `rows()`.
    """

    rows: Callable[[], Iterable[Row]]
    first_row: int = 1
    tab: str | None = None
    separator: str | None = None
    legends: Mapping[str, Legend] = field(default_factory=dict)


def read_grids(path: Path) -> list[Grid]:
    if not path.is_file():
        raise AfdbError(f"{path}: a folder, not a sheet" if path.is_dir() else f"{path}: no such file")
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise AfdbError(f"{path}: larger than the limit of {MAX_MEGABYTES} MB for a sheet")
    suffix = path.suffix.lower()
    if suffix in _EXCEL:
        return [Grid(rows.__iter__, tab=tab) for tab, rows in read_tabs(path).items()]
    if suffix in _STATISTICAL:
        return [_statistical(path)]
    if suffix == ".parquet":
        try:
            rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            check_size(path, rows.select(pl.len()).collect().item(), len(rows.collect_schema()))
            return [frame_grid(rows.collect())]
        except pl.exceptions.PolarsError as error:
            raise AfdbError(f"{path}: cannot be read as Parquet ({error})") from error
    text = _text(path)
    return [Grid(partial(_split, path, text, separator), separator=separator) for separator in SEPARATORS]


def frame_grid(rows: pl.DataFrame) -> Grid:
    cells = pl.DataFrame([as_text(column) for column in rows])
    return Grid(lambda: [cells.columns, *cells.rows()], first_row=0)


def as_text(column: pl.Series) -> pl.Series:
    """Values as a person would type them: the number 12345 is not `12345.0`."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String)


def _text(path: Path) -> str:
    from charset_normalizer import from_bytes

    # Among all code pages, a short Western sheet is often taken for another.
    fitting = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    # Bytes that are valid UTF-8 are hardly ever anything else, however odd their letters.
    text = min(fitting, key=lambda each: ("\0" in str(each), each.encoding != "utf_8"), default=None)
    if text is None or "\0" in str(text):
        raise AfdbError(f"{path}: not a sheet in a known encoding. Save it as CSV UTF-8 or as xlsx.")
    return str(text)


def _split(path: Path, text: str, separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    number = 0
    try:
        for row in csv.reader(StringIO(text, ""), delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            yield row
    except csv.Error as error:
        cause = "a quotation mark is not closed, or stands inside a cell that is not quoted"
        if "limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
        raise AfdbError(f"{path}, row {number + 1}: {cause}") from error


def _statistical(path: Path) -> Grid:
    """An SPSS or Stata file's codes, with their labels as legends. Declared missing values are null."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        about = read(path, metadataonly=True, output_format="dict")[1]
        check_size(path, about.number_rows or 0, about.number_columns or 0)
        columns, about = read(path, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise AfdbError(f"{path}: cannot be read as SPSS or Stata data ({error})") from error
    cells = pl.DataFrame([pl.Series(name, list(values), strict=False) for name, values in columns.items()])
    legends = {
        name: {str(code).removesuffix(".0"): label.strip() for code, label in labels.items()}
        for name, labels in about.variable_value_labels.items()
    }
    return replace(frame_grid(cells), legends=legends)
