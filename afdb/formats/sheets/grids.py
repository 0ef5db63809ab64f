"""The cells of a CSV, Excel, SPSS, Stata or Parquet file, all as text, so that `007` stays `007`."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError

MAX_MEGABYTES = 200
MAX_COLUMNS = 5_000
MAX_CELLS = 20_000_000
MAX_CELL_CHARACTERS = 1_000_000

SEPARATORS = ",;\t|"
_EXCEL = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_STATISTICAL = {".sav", ".zsav", ".dta"}
SHEET_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt", ".parquet"} | _EXCEL | _STATISTICAL)

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')

Row = Sequence[str | None]


@dataclass(frozen=True)
class Grid:
    """One way to read a file: a workbook's tab, or text cut at one separator.

    `first_row` is the number that a spreadsheet or SPSS shows beside the first of `rows()`.
    """

    rows: Callable[[], Iterable[Row]]
    first_row: int = 1
    tab: str | None = None
    separator: str | None = None


def read_grids(path: Path) -> list[Grid]:
    if not path.is_file():
        raise AfdbError(f"{path}: a folder, not a sheet" if path.is_dir() else f"{path}: no such file")
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise AfdbError(f"{path}: larger than the limit of {MAX_MEGABYTES} MB for a sheet")
    suffix = path.suffix.lower()
    if suffix in _EXCEL:
        return _tabs(path)
    if suffix in _STATISTICAL:
        return [frame_grid(_labelled(path))]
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


def check_size(path: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise AfdbError(
            f"{path}: the cells reach row {rows:,} and column {columns:,}; "
            f"the limit is {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )


def _text(path: Path) -> str:
    from charset_normalizer import from_bytes

    # Among all code pages, a short Western sheet is often taken for another.
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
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


def _tabs(path: Path) -> list[Grid]:
    import fastexcel

    try:
        _check_unpacked_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        tabs = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        return [Grid(tab.to_polars().iter_rows, tab=tab.name) for tab in tabs if tab.visible == "visible"]
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).partition("\n")[0]
        raise AfdbError(
            f"{path}: cannot be read as a workbook; is it damaged or locked? ({cause})"
        ) from error


def _check_unpacked_size(path: Path) -> None:
    """The reader sets memory aside for every cell up to the furthest one that is filled."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_MEGABYTES * 1e6:
            raise AfdbError(f"{path}: unpacks to more than the limit of {MAX_MEGABYTES} MB for a sheet")
        for name in archive.namelist():
            if "worksheets/" in name and (cells := _FILLED_CELL.findall(archive.read(name))):
                letters = max({letters for letters, _ in cells}, key=lambda each: (len(each), each))
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
                check_size(path, max(int(row) for _, row in cells), columns)


def _labelled(path: Path) -> pl.DataFrame:
    """An SPSS or Stata file. Declared missing values are null, and codes give way to their labels."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        about = read(path, metadataonly=True, output_format="dict")[1]
        check_size(path, about.number_rows or 0, about.number_columns or 0)
        columns, about = read(path, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise AfdbError(f"{path}: cannot be read as SPSS or Stata data ({error})") from error
    texts = []
    for name, values in columns.items():
        labels = about.variable_value_labels.get(name, {})
        plain = as_text(pl.Series(name, list(values), strict=False))
        # A scale that names only its ends, such as 1 `poor` to 7 `good`, stays a scale.
        unlabelled = any(value not in labels for value, cell in zip(values, plain, strict=True) if cell)
        texts.append(plain if unlabelled else pl.Series(name, map(labels.get, values), pl.String))
    return pl.DataFrame(texts)
