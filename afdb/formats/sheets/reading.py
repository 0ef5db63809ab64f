"""Finding the tables in a file as people save it: under a title, on any tab, with any separator."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.formats.sheets.grids import Grid, Legend, Row, check_size, frame_grid, read_grids
from afdb.formats.sheets.writing import unescaped
from afdb.formats.tiers.segments import numbered

_TITLE_ROWS = 50
_TOTAL = (
    "(grand |sub-?)?totals?|(sub)?totaal|summe|gesamt|"
    "mean|median|average|gemiddelde?|mediaan|mittelwert|moyenne"
)
# These could be somebody's initials or name.
_STATISTIC = (
    r"n|sd|std|stdev|sem|iqr|min|max|minimum|maximum|range|sum|som|count|aantal|anzahl|avg"
    r"|gem\.?|mw|ø|moy\.?|durchschnitt|standardabweichung|standaarddeviatie|[eé]cart.type|m[eé]diane|somme"
)
# No id or file name looks like this.
_NOTE = (
    r"^([*#]\s|```|[\w ]+(:( |$)| = )|(\S+ ){3}[^.]*\.?$"
    r"|(?i:pati[eë]nt(s|en)|[ck]ontrol+(s|es|en)|(groupe?|groep|gruppe) ?\w)$)"
)
_FILE_NAME = r"\.\d?[A-Za-z]\w{1,3}$"

# How many of a row's cells are headers that the caller knows.
HeaderCount = Callable[[list[str]], int]
# The headers' names, from the cells above them and their own. An empty cell is `""`.
Grouping = Callable[[list[str], list[str]], list[str]]


@dataclass(frozen=True)
class Sheet:
    """Trimmed text cells under their headers, null where empty, and the row numbers that the user sees.

    `headings` has the title or heading that each row stands under. `skipped` are the numbers of the rows
    that hold a heading, a total or a note.
    """

    name: str
    cells: pl.DataFrame
    row_numbers: pl.Series
    headings: pl.Series
    separator: str | None = None
    tab: str | None = None
    legends: Mapping[str, Legend] = field(default_factory=dict)
    skipped: tuple[int, ...] = ()
    all_tabs: tuple[str, ...] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)

    def rows_where(self, kept: pl.Series) -> "Sheet":
        return replace(
            self,
            cells=self.cells.filter(kept),
            row_numbers=self.row_numbers.filter(kept),
            headings=self.headings.filter(kept),
        )


def read_sheets(
    path: str | PathLike[str], known_headers: HeaderCount = lambda cells: 0, grouped: Grouping | None = None
) -> list[Sheet]:
    """A file's table, or that of each tab that is not empty. `book.xlsx#Patients` names one tab."""
    file, tab = split_tab(Path(path))
    grids = read_grids(file)
    tabs = tuple(grid.tab for grid in grids if grid.tab)
    if (
        not (
            grids := [grid for grid in grids if tab is None or (grid.tab or "").casefold() == tab.casefold()]
        )
        and tab
    ):
        raise AfdbError(f"{file}: no tab is called {tab!r}.{did_you_mean(tab, tabs)}")
    found = [(*header, grid) for grid in grids if (header := _header(grid, known_headers))]
    if not found:
        for grid in grids[:1]:
            list(grid.rows())  # Raises if the rows cannot be read at all.
        raise AfdbError(f"{path}: the sheet is empty")
    if len(found) > 1 and grids[0].tab:
        return [
            replace(_table(f"{path}#{grid.tab}", grid, index, grouped), all_tabs=tabs)
            for _, index, grid in found
        ]
    _, index, grid = max(found, key=lambda each: each[0])
    return [replace(_table(str(path), grid, index, grouped), all_tabs=tabs)]


def frame_sheet(name: str, rows: pl.DataFrame) -> Sheet:
    return _table(name, frame_grid(rows), 0)


def split_tab(path: Path) -> tuple[Path, str | None]:
    name, _, tab = path.name.partition("#")
    if name and tab and not path.exists() and path.with_name(name).is_file():
        return path.with_name(name), tab
    return path, None


def _header(grid: Grid, known_headers: HeaderCount) -> tuple[tuple[int, int], int] | None:
    """How well the likeliest header row fits (its known headers, its width), and its index."""
    whole = []
    with suppress(AfdbError):  # Another separator may fit.
        for row in islice(grid.rows(), _TITLE_ROWS if grid.first_row else 1):
            whole.append(row)
    rows = list(map(_filled, whole))
    if not (widest := max(map(len, rows), default=0)):
        return None
    fits = [(known_headers(row) if row else -1, len(row) > 1) for row in rows]
    if not max(fits)[0]:
        fits = [(0, len(row) == widest) for row in rows]
    index = fits.index(max(fits))
    # The first of two header rows only groups the columns of the second.
    if fits[index][0] and index + 1 < len(rows):
        repeats = fits[index + 1] == fits[index] and rows[index + 1][0] == rows[index][0]
        if repeats or _subdivides(whole[index], whole[index + 1], known_headers):
            index += 1
    return (fits[index][0], len(rows[index])), index


def _subdivides(upper: Row, lower: Row, known_headers: HeaderCount) -> bool:
    """Whether the lower row holds only headers, none under the first cell and some under an empty one."""
    return (
        bool(_filled(upper[:1]) and not _filled(lower[:1]))
        and any(below and not cell for cell, below in zip(upper, lower, strict=False))
        and all(known_headers([cell]) for cell in _filled(lower))
    )


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def _table(name: str, grid: Grid, header_index: int, grouped: Grouping | None = None) -> Sheet:
    rows = enumerate(grid.rows(), grid.first_row)
    above = [row for _, row in islice(rows, header_index)]
    titles = [cell for row in above for cell in _filled(row)[:1]]
    header: Row = next(rows)[1]
    width = len(header)
    check_size(name, 1, width)
    body, numbers, overlong = [], [], []
    for number, row in rows:
        if _filled(row[width:]):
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
    names = _names(header, grid)
    if above and grouped:
        names = grouped(_names([*above[-1], *[None] * width][:width], grid), names)
    cells, row_numbers = _cells(names, body, grid), pl.Series(numbers, dtype=pl.Int64)
    # Data frames, SPSS and Parquet have no room for a note.
    labels = _row_labels(cells) if grid.first_row and body else pl.Series([None] * len(body), dtype=pl.String)
    headings = labels.forward_fill().fill_null(titles[-1]) if titles else labels.forward_fill()
    skipped = tuple(row_numbers.filter(labels.is_not_null()))
    sheet = Sheet(
        name,
        cells,
        row_numbers,
        headings,
        grid.separator,
        grid.tab,
        grid.legends,
        skipped,
        descriptions=grid.descriptions,
    )
    return sheet.rows_where(labels.is_null()) if skipped else sheet


def _names(header: Row, grid: Grid) -> list[str]:
    cells = _trimmed(pl.Series(header, dtype=pl.String), grid.separator is not None)
    return [" ".join((cell or "").split()) for cell in cells]


def _cells(titles: list[str], body: list[Row], grid: Grid) -> pl.DataFrame:
    escaped = grid.separator is not None
    names = numbered(title or f"column {place}" for place, title in enumerate(titles, 1))
    columns = zip(*body, strict=True) if body else [()] * len(titles)
    cells = [
        _trimmed(pl.Series(each, column, pl.String), escaped)
        for each, column in zip(names, columns, strict=True)
    ]
    return pl.DataFrame([each for each, title in zip(cells, titles, strict=True) if title or each.count()])


def _row_labels(cells: pl.DataFrame) -> pl.Series:
    """The first cell of each row that is a heading, a total or a note; null for the rows of data."""
    first = cells.to_series()
    label = cells.select(pl.coalesce(pl.all())).to_series()
    alone = cells.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series()
    note = label.str.contains(_NOTE)
    total, statistic = (label.str.contains(rf"(?i)^({words})([ :(].*)?$") for words in (_TOTAL, _STATISTIC))
    if not (alone | total | statistic | note).any():
        return pl.Series(dtype=pl.String).extend_constant(None, len(label))
    # An id has a digit if the others have one, and no space if they have none.
    labelled = total | statistic | label.str.ends_with(":")
    others = first.filter(~(alone | labelled)).drop_nulls()
    odd = pl.Series([False] * len(label))
    if len(others) and others.str.contains(r"\d").all():
        odd |= ~label.str.contains(r"\d")
    if len(others) and not others.str.contains(" ").any():
        odd |= label.str.contains(" ")
    odd &= first.is_not_null() & ~label.str.contains(_FILE_NAME)
    # Under the table, a total and all that follows it. The text `mean` of a word list is no total.
    worded = cells.select(pl.sum_horizontal(pl.all().str.contains(r"\p{L}{2}")) > 2).to_series()
    last = (alone | (total | statistic) & ~worded).reverse().cum_min().reverse()
    footer = (last & total & label.is_unique()).cum_max()
    return label.set(~(alone & (note | odd) | labelled & odd | footer).fill_null(True), None)


def _trimmed(column: pl.Series, escaped: bool) -> pl.Series:
    text = unescaped(pl.first()) if escaped else pl.first()
    text = text.str.replace_all("[\ufeff\u200b]", "").str.replace_all("\r\n?", "\n")
    text = text.str.replace_all("[\u00a0\u202f]", " ").str.strip_chars().str.normalize("NFC")
    return column.to_frame().select(text.replace("", None)).to_series()
