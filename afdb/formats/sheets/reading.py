"""Finding the table in a sheet as people save it: under a title, on any tab, with any separator."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.formats.sheets.formulas import unescaped
from afdb.formats.sheets.grids import Grid, Row, check_size, frame_grid, read_grids
from afdb.formats.tiers.segments import numbered
from afdb.progress import log

_TITLE_ROWS = 50
_TOTAL = re.compile(r"((grand )?totals?|totaal|summe|gesamt|average|gemiddelde):?", re.IGNORECASE)
# No id or file name looks like this.
_NOTE = re.compile(r"[*`#]|\w+ ?[:=] |(\S+ ){3}[^.]*\.?$")

# How many of a row's cells are headers that the caller knows.
HeaderCount = Callable[[list[str]], int]


@dataclass(frozen=True)
class Sheet:
    """Trimmed text cells under their headers, null where empty, and the row numbers that the user sees."""

    name: str
    cells: pl.DataFrame
    row_numbers: pl.Series
    separator: str | None = None


def read_sheet(path: str | PathLike[str], known_headers: HeaderCount = lambda cells: 0) -> Sheet:
    """Read a sheet. `book.xlsx#Patients` names a tab; otherwise the headers decide."""
    file, tab = split_tab(Path(path))
    grids = read_grids(file)
    if tab is not None:
        tabs = [grid.tab or "" for grid in grids]
        if not (grids := [grid for grid in grids if (grid.tab or "").casefold() == tab.casefold()]):
            raise AfdbError(f"{file}: no tab is called {tab!r}.{did_you_mean(tab, tabs)}")
    found = [(*header, grid) for grid in grids if (header := _header(grid, known_headers))]
    if not found:
        for grid in grids[:1]:
            list(grid.rows())  # Raises if the rows cannot be read at all.
        raise AfdbError(f"{path}: the sheet is empty")
    best, index, grid = max(found, key=lambda each: each[0][:1] if each[2].tab else each[0])
    if grid.tab and len(found) > 1:
        if best[0] and len(fitting := [each.tab for fit, _, each in found if fit[0] == best[0]]) > 1:
            raise AfdbError(f"{file}: the tabs {fitting} all fit. Name one, as in '{file}#{grid.tab}'.")
        log.warning("%s: reading the tab %r only", file, grid.tab)
    return _table(str(path), grid, index)


def frame_sheet(name: str, rows: pl.DataFrame) -> Sheet:
    return _table(name, frame_grid(rows), 0)


def split_tab(path: Path) -> tuple[Path, str | None]:
    name, _, tab = path.name.partition("#")
    if name and tab and not path.exists() and path.with_name(name).is_file():
        return path.with_name(name), tab
    return path, None


def _header(grid: Grid, known_headers: HeaderCount) -> tuple[tuple[int, int], int] | None:
    """How well the likeliest header row fits (its known headers, its width), and its index."""
    rows = []
    with suppress(AfdbError):  # Another separator may fit.
        for row in islice(grid.rows(), _TITLE_ROWS if grid.first_row else 1):
            rows.append([cell.strip() for cell in row if cell and cell.strip()])
    if not (widest := max(map(len, rows), default=0)):
        return None
    fits = [(known_headers(row) if row else -1, len(row) > 1) for row in rows]
    if not max(fits)[0]:
        fits = [(0, len(row) == widest) for row in rows]
    index = fits.index(max(fits))
    return (fits[index][0], len(rows[index])), index


def _table(name: str, grid: Grid, header_index: int) -> Sheet:
    rows = enumerate(islice(grid.rows(), header_index, None), grid.first_row + header_index)
    header: Row = next(rows)[1]
    width = len(header)
    check_size(name, 1, width)
    body, numbers, overlong = [], [], []
    for number, row in rows:
        if any(cell and cell.strip() for cell in row[width:]):
            overlong.append(
                f"{name}, row {number}: {len(row)} cells under {width} headers. "
                f"Put quotation marks round a value that holds {grid.separator!r}."
            )
        elif any(cell and cell.strip() for cell in row) and row != header:
            body.append(row if len(row) == width else [*row, *[None] * width][:width])
            numbers.append(number)
            check_size(name, len(body), width)
    if overlong:
        raise AfdbError("\n  ".join(overlong))
    # Data frames, SPSS and Parquet have no room for a note.
    while grid.first_row and body and _is_footer(body[-1], width):
        log.warning("%s, row %d: left out, as a total or a note under the table", name, numbers.pop())
        body.pop()
    return Sheet(name, _cells(header, body, grid), pl.Series(numbers, dtype=pl.Int64), grid.separator)


def _cells(header: Row, body: list[Row], grid: Grid) -> pl.DataFrame:
    escaped = grid.separator is not None
    titles = [
        " ".join((cell or "").split()) for cell in _trimmed(pl.Series(header, dtype=pl.String), escaped)
    ]
    names = numbered(title or f"column {place}" for place, title in enumerate(titles, 1))
    columns = zip(*body, strict=True) if body else [()] * len(header)
    cells = [
        _trimmed(pl.Series(each, column, pl.String), escaped)
        for each, column in zip(names, columns, strict=True)
    ]
    return pl.DataFrame([each for each, title in zip(cells, titles, strict=True) if title or each.count()])


def _is_footer(row: Row, width: int) -> bool:
    cells = [cell.strip() for cell in row if cell and cell.strip()]
    alone = len(cells) == 1 and width > 1 and bool(_NOTE.match(cells[0]))
    return alone or bool(cells and _TOTAL.fullmatch(cells[0]))


def _trimmed(column: pl.Series, escaped: bool) -> pl.Series:
    text = unescaped(pl.first()) if escaped else pl.first()
    text = text.str.replace_all("[\ufeff\u200b]", "").str.replace_all("\r\n?", "\n")
    text = text.str.replace_all("[\u00a0\u202f]", " ").str.strip_chars().str.normalize("NFC")
    return column.to_frame().select(text.replace("", None)).to_series()
