"""A table with a column for each group, and saving it for Word or Excel."""

import io
import re
from dataclasses import dataclass

import polars as pl

from afdb.views.wording import group_name, group_title, in_words

_CAPTION = "Table 1. Characteristics of the speakers"
_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class GroupTable:
    """Each section has a title, and rows of a label and a cell for each group."""

    groups: list[str]
    sections: dict[str, list[list[str]]]
    note: str = ""

    def lines(self) -> list[tuple[bool, list[str]]]:
        """Each line's cells, and whether it is a heading."""
        lines = [(True, ["", *self.groups])]
        for title, rows in self.sections.items():
            lines += [(True, [title, *[""] * len(self.groups)]), *((False, row) for row in rows)]
        return [(heading, [_NOT_XML.sub(" ", cell) for cell in cells]) for heading, cells in lines]


def by_group(column: pl.Series, is_control: pl.Series) -> dict[str, pl.Series]:
    """Which rows each group has, by its name. Patients come first, and those without a value last."""
    by = column.name
    values = column.drop_nulls().unique().sort(descending=by == "role")
    named = [(group_name(by, value), column.eq_missing(value)) for value in values]
    named += [
        ("no role" if by == "role" else f"{in_words(by)} unknown", column.is_null() & ~is_control),
        ("controls", column.is_null() & is_control),
    ]
    groups: dict[str, pl.Series] = {}
    for name, rows in named:
        if rows.any():
            groups[group_title(name)] = rows | groups.get(group_title(name), False)
    return groups


def as_docx(table: GroupTable) -> bytes:
    """With rules only above, below and under the header, as journals set tables."""
    import docx
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Pt

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    style = document.styles["Normal"]
    style.font.size, style.paragraph_format.space_after = Pt(10), Pt(2)
    document.add_paragraph().add_run(_CAPTION).bold = True
    lines = table.lines()
    grid = document.add_table(len(lines), 1 + len(table.groups))
    for number, (row, (heading, texts)) in enumerate(zip(grid.rows, lines, strict=True)):
        sides = {0: ["top", "bottom"], len(lines) - 1: ["bottom"]}.get(number, [])
        rules = "".join(f'<w:{side} w:val="single" w:sz="8"/>' for side in sides)
        for column, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            [paragraph] = cell.paragraphs
            paragraph.add_run(text).bold = heading
            if column:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            elif not heading:
                paragraph.paragraph_format.left_indent = Pt(10)
            # python-docx has no call for borders.
            cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>"))
    document.add_paragraph(_NOT_XML.sub(" ", table.note))
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def as_xlsx(table: GroupTable) -> bytes:
    """Every cell is text, so that none is taken for a formula or a date."""
    import xlsxwriter

    content, lines = io.BytesIO(), table.lines()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Table 1")
        for number, (heading, texts) in enumerate(lines):
            for column, text in enumerate(texts):
                place = {"align": "right"} if column else {"indent": int(not heading)}
                look = {"num_format": "@", "bold": heading, "bottom": int(number in (0, len(lines) - 1))}
                sheet.write_string(number, column, text, book.add_format(look | place))
        sheet.autofit()
        sheet.write_string(len(lines) + 1, 0, table.note)
    return content.getvalue()
