"""The cells of a workbook's visible tabs, as a spreadsheet shows them."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from afdb.errors import AfdbError
from afdb.formats.sheets.limits import MAX_MEGABYTES, check_size

Cells = list[list[str | None]]

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c ([^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*)(?<!/)>')
_STYLE = re.compile(rb'\bs="(\d+)"')
# Formats such as `000` and `"P"00`, which show the number 7 as an id.
_PADDED = re.compile(r'((?:"[^"]*"|\\.)*)(0+)')


def read_tabs(path: Path) -> dict[str, Cells]:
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
