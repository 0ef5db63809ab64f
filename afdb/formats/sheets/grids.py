"""The cells of a CSV, Excel, SPSS, Stata or Parquet file, all as text, so that `007` stays `007`."""

import csv
import io
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from afdb.errors import AfdbError

SEPARATORS = ",;\t|"
_EXCEL = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_STATISTICAL = {".sav", ".zsav", ".dta"}
SHEET_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt", ".parquet"} | _EXCEL | _STATISTICAL)

Row = Sequence[str | None]
# What each code of a column stands for.
Legend = Mapping[str, str]

MAX_MEGABYTES = 200
MAX_COLUMNS = 5_000
MAX_CELLS = 20_000_000
MAX_CELL_CHARACTERS = 1_000_000


_FILLED_CELL = re.compile(rb'<(?:\w+:)?c ([^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*)(?<!/)>')
_STYLE = re.compile(rb'\bs="(\d+)"')
# Formats such as `000` and `"P"00`, which show the number 7 as an id.
_PADDED = re.compile(r'((?:"[^"]*"|\\.)*)(0+)')


@dataclass(frozen=True)
class Grid:
    """One way to read a file: a workbook's tab, or text cut at one separator.

    `first_row` is the number that a spreadsheet or SPSS shows beside the first of `rows()`.
    `descriptions` are the labels of SPSS's variables.
    """

    rows: Callable[[], Iterable[Row]]
    first_row: int = 1
    tab: str | None = None
    separator: str | None = None
    legends: Mapping[str, Legend] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)


def read_grids(path: Path) -> list[Grid]:
    if not path.is_file():
        raise AfdbError(f"{path}: a folder, not a sheet" if path.is_dir() else f"{path}: no such file")
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise AfdbError(f"{path}: larger than the limit of {MAX_MEGABYTES} MB for a sheet")
    suffix = path.suffix.lower()
    if suffix in _EXCEL:
        return [Grid(rows.__iter__, tab=tab) for tab, rows in _read_tabs(path).items()]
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
        for row in csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True, strict=True):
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
    descriptions = {name: label for name, label in about.column_names_to_labels.items() if label}
    return replace(frame_grid(cells), legends=legends, descriptions=descriptions)


def check_size(path: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise AfdbError(
            f"{path}: the cells reach row {rows:,} and column {columns:,}; "
            f"the limit is {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )


def _read_tabs(path: Path) -> dict[str, list[list[str | None]]]:
    """Each tab's rows, from row 1. A cell that is merged over several rows stands in each."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        padded = _padded_cells(path) if zipfile.is_zipfile(path) else {}
        book, tabs = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes())), {}
        for about in book.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible or about.typ != SheetTypeEnum.WorkSheet:
                continue
            tab = book.get_sheet_by_name(about.name, load_merged_cells=path.suffix.lower() != ".ods")
            values = tab.to_python(skip_empty_area=False)
            rows = tabs[about.name] = [[_shown(value) for value in row] for row in values]
            for row, column, prefix, digits in padded.get(about.name, []):
                if (
                    row < len(rows)
                    and column < len(rows[row])
                    and isinstance(values[row][column], float | int)
                ):
                    rows[row][column] = f"{prefix}{rows[row][column]:0>{digits}}"
            for (top, left), (bottom, _) in tab.merged_cell_ranges or []:
                for below in rows[top + 1 : bottom + 1]:
                    below[left : left + 1] = rows[top][left : left + 1]
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        cause = str(error).partition("\n")[0]
        raise AfdbError(
            f"{path}: cannot be read as a workbook; is it damaged or locked? ({cause})"
        ) from error
    return tabs


def _shown(value: object) -> str | None:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value) or None


def _padded_cells(path: Path) -> dict[str, list[tuple[int, int, str, int]]]:
    """For each tab, the row, column, prefix and digits of its padded numbers, which calamine shows bare."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_MEGABYTES * 1e6:
            raise AfdbError(f"{path}: unpacks to more than the limit of {MAX_MEGABYTES} MB for a sheet")
        parts = archive.namelist()
        if "content.xml" in parts and re.search(rb'rows-spanned="(?!1")', archive.read("content.xml")):
            raise AfdbError(f"{path}: afdb cannot read merged cells from an ODS file. Save it as xlsx.")
        if "xl/workbook.xml" not in parts:
            return {}
        styles, padded = _padding_styles(archive), {}
        for name, part in _tab_parts(archive):
            if not (cells := _FILLED_CELL.findall(archive.read(part))):
                continue
            columns = {letters: _column_number(letters) for letters in {cell[1] for cell in cells}}
            # The reader sets memory aside for every cell up to the furthest one that is filled.
            check_size(path, max(int(cell[2]) for cell in cells), max(columns.values()))
            padded[name] = [
                (int(row) - 1, columns[letters] - 1, *styles[int(style[1])])
                for attributes, letters, row in (cells if styles else [])
                if (style := _STYLE.search(attributes)) and int(style[1]) in styles
            ]
    return padded


def _padding_styles(archive: zipfile.ZipFile) -> dict[int, tuple[str, int]]:
    """The prefix and the number of digits of each cell style that pads."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    root = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/*")}
    styles = (
        _PADDED.fullmatch(codes.get(each.get("numFmtId"), "")) for each in root.iterfind("{*}cellXfs/*")
    )
    return {
        index: (re.sub(r'["\\]', "", style[1]), len(style[2])) for index, style in enumerate(styles) if style
    }


def _tab_parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each tab's name, and its file in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for tab in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*"):
        for attribute, link in tab.items():
            if attribute.endswith("}id") and link:
                yield tab.get("name", ""), posixpath.join("/xl", targets[link]).lstrip("/")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
