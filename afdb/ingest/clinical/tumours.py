"""A speakers sheet's tumour columns, in normal forms beside the originals."""

from collections import defaultdict
from typing import Any

import polars as pl

from afdb.errors import some
from afdb.ingest.clinical import tnm
from afdb.ingest.clinical.sites import read_place
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import TRUTH, without_missing
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import STAGE_COLUMNS
from afdb.store import schema

COLUMNS = ("location", "site", "topography", *STAGE_COLUMNS, "tnm_edition", "advanced", "treatment")

FOLLOWERS = {
    "t_basis": "t_stage",
    "advanced": "t_stage",
    **{f"{name}_original": name for name in ("location", "site", "t_stage", "n_stage", "m_stage")},
}

# The columns that may hold a T category, and the basis that their header gives it.
_T_COLUMNS = {
    "t_stage": None,
    "tnm": None,
    "clinical_t": "clinical",
    "clinical_tnm": "clinical",
    "pathological_t": "pathological",
    "pathological_tnm": "pathological",
    "overall_stage": None,
}


def tumour_rows(form: Form, report: Report) -> pl.DataFrame:
    """A row for each row of the sheet that says something of a tumour."""
    types = {PLACE: pl.String(), **schema.table("tumours").types}
    given = [without_missing(form.text(column)) for column in COLUMNS if column in form.known]
    rows, doubts = [], defaultdict(list)
    for cells in pl.DataFrame([form.places, form.text("speaker_id"), *given]).iter_rows(named=True):
        place, speaker_id = cells.pop(PLACE), cells.pop("speaker_id")
        if cells := {column: cell for column, cell in cells.items() if cell is not None}:
            tumour = _Tumour(cells)
            rows.append({PLACE: place, "speaker_id": speaker_id, **tumour.values})
            for column, remark in tumour.doubts:
                doubts[f"{form.known[column]} {cells[column]!r} {remark}"].append(place.rpartition(" ")[2])
            for cause in tumour.conflicts:
                report.problem(place, cause)
    report.notes += [f"{form.sheet.name}, row {some(numbers)}: {doubt}" for doubt, numbers in doubts.items()]
    return pl.DataFrame(rows, schema=types)


class _Tumour:
    """One row's tumour cells. A spelling that is not known stays as it was typed."""

    def __init__(self, cells: dict[str, str]) -> None:
        self.cells = cells
        self.values: dict[str, Any] = {"treatment": cells.get("treatment")}
        self.doubts: list[tuple[str, str]] = []
        self.conflicts: list[str] = []
        self._read_place()
        self._read_t()
        self._read_rest()

    def _unknown(self, column: str, target: str, hint: str = "") -> None:
        self.doubts.append((column, f"is not a spelling that afdb knows, and is kept as typed{hint}"))
        self.values.setdefault(target, self.cells[column])
        self.values.setdefault(f"{target}_original", self.cells[column])

    def _read_place(self) -> None:
        unknown = []
        for column in [column for column in ("location", "site", "topography") if column in self.cells]:
            cell = self.cells[column]
            if (place := read_place(cell, self.values.get("location"))) is None:
                unknown.append(column)
                continue
            for name, value in place._asdict().items():
                if value and self.values.setdefault(name, value) != value:
                    self.doubts.append(
                        (column, f"is {value}, but the row's {name} stays {self.values[name]}")
                    )
                elif value:
                    self.values.setdefault(f"{name}_original", cell)
        for column in unknown:
            self._unknown(column, "location" if column == "location" else "site")
        self.values |= {
            f"{name}_original": self.cells[name] for name in ("location", "site") if name in self.cells
        }
        self.values["topography"] = self.cells.get("topography")

    def _read_t(self) -> None:
        """t_stage is the sheet's own T column; without one, the pathological T, else the clinical one."""
        found: list[dict[str, Any]] = []
        unknown = []
        for column in [column for column in _T_COLUMNS if column in self.cells]:
            cell = self.cells[column]
            bare = column != "overall_stage"
            if bare and (typed := tnm.undo_excel_date(cell)):
                self.doubts.append(
                    (column, f"is read as {typed}, which a spreadsheet has turned into a date")
                )
            if parts := tnm.read_tnm((bare and typed) or cell, bare_number=bare):
                found.append({"basis": _T_COLUMNS[column], "column": column, **parts})
            elif stage := tnm.read_overall_stage(cell):
                self.values["overall_stage"] = stage
                self.doubts += [(column, "is an overall stage, not a T category")] * bare
            else:
                unknown.append(column)
        found.sort(key=lambda each: (each["column"] != "t_stage", each["basis"] != "pathological"))
        for parts in found:
            self._take(parts, found[0])
        for column in unknown:
            if column == "overall_stage":
                self._unknown(column, column, ". If it is the T category, call the column t_stage")
            else:
                self._unknown(column, "t_stage")

    def _take(self, parts: dict[str, Any], chosen: dict[str, Any]) -> None:
        cell = self.cells[parts["column"]]
        if parts is chosen:
            self.values |= {"t_stage": parts["t"], "t_basis": parts["basis"], "t_stage_original": cell}
            self.values["advanced"] = tnm.is_advanced(parts["t"])
        elif parts["basis"] == chosen["basis"] and parts["t"][:2] != chosen["t"][:2]:
            self.conflicts.append(f"{cell!r} conflicts with {self.cells[chosen['column']]!r} in the same row")
        if parts["basis"]:
            self.values.setdefault(f"{parts['basis']}_t", parts["t"])
        for letter in [letter for letter in "nm" if letter in parts]:
            self.values.setdefault(f"{letter}_stage", parts[letter])
            self.values.setdefault(f"{letter}_stage_original", cell)
        if "edition" in parts:
            self.values.setdefault("tnm_edition", parts["edition"])

    def _read_rest(self) -> None:
        for letter in "nm":
            if cell := self.cells.get(column := f"{letter}_stage"):
                if category := tnm.read_category(letter, cell):
                    if self.values.get(column, category)[:2] != category[:2]:
                        self.doubts.append((column, f"is kept, but the row's TNM has {self.values[column]}"))
                    self.values |= {column: category, f"{column}_original": cell}
                else:
                    self._unknown(column, column)
        if cell := self.cells.get("tnm_edition"):
            self.values["tnm_edition"] = tnm.read_edition(cell) or cell
        if cell := self.cells.get("advanced"):
            stated = {**TRUTH, "1": True, "0": False}.get(cell.lower())
            if stated is None:
                self.conflicts.append(f"advanced {cell!r} is not true or false")
            elif self.values.get("advanced") is None:
                self.values["advanced"] = stated
            elif self.values["advanced"] != stated:
                self.conflicts.append(
                    f"advanced is {cell!r} beside {self.values['t_stage']}; it means T3 or T4"
                )
