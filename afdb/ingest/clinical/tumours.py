"""A speakers sheet's tumour columns, in normal forms beside the originals."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import combinations
from typing import Any

import polars as pl

from afdb.errors import some
from afdb.ingest.clinical import tnm
from afdb.ingest.clinical.sites import read_place
from afdb.ingest.clinical.tnm import Category, Reading
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import TRUTH, without_missing
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import STAGE_COLUMNS
from afdb.store import schema

PLACE_COLUMNS = ("location", "site", "subsite", "topography")
COLUMNS = (*PLACE_COLUMNS, *STAGE_COLUMNS, "tnm_edition", "advanced", "treatment")

FOLLOWERS = {
    "t_basis": "t_stage",
    "advanced": "t_stage",
    **{f"{name}_original": name for name in ("location", "site", "t_stage", "n_stage", "m_stage")},
}
TRUTH_OR_DIGIT = {**TRUTH, "1": True, "0": False}

Values = dict[str, Any]
_UNKNOWN = "is not a spelling that afdb knows"
_BEFORE_SURGERY = r"(?i)n[eé]o-?adj|indu[ck]ti"
_DENIED = (
    r"(?i)^(0|none|-)$|\b(no|not|without|geen|zonder|nee|nein|keine?|ohne|non|pas|sans|false|unchecked)\b"
)


def tumour_rows(
    forms: Sequence[Form], stored: pl.DataFrame, report: Report, *, correcting: bool = False
) -> pl.DataFrame:
    """A row for each row of the sheets that says something of a tumour.

    The stage is chosen among all of a speaker's rows and the `stored` categories, and stands in the first.
    """
    by_speaker: dict[str, list[_Row]] = defaultdict(list)
    doubts = defaultdict(list)
    for form in forms:
        given = [without_missing(form.text(column)) for column in COLUMNS if column in form.known]
        table = pl.DataFrame([form.places, form.text("speaker_id"), _pretreated(form), *given])
        for cells in table.iter_rows(named=True):
            place, speaker_id, pretreated = cells.pop(PLACE), cells.pop("speaker_id"), cells.pop("pretreated")
            if any(cells.values()) or (correcting and cells):
                by_speaker[speaker_id].append(row := _Row(place, cells, form.known, pretreated))
                for column, remark in row.doubts:
                    doubt = f"{form.shown(form.known[column])} {cells[column]!r} {remark}"
                    doubts[form.sheet.name, doubt].append(place.rpartition(" ")[2])
    report.notes += [f"{sheet}, row {some(numbers)}: {doubt}" for (sheet, doubt), numbers in doubts.items()]
    earlier = {row["speaker_id"]: row for row in stored.iter_rows(named=True)}
    for speaker_id, rows in by_speaker.items():
        _settle_stage(rows, earlier.get(speaker_id, {}), report, correcting)
    return pl.DataFrame(
        [
            {PLACE: row.place, "speaker_id": owner, **row.values}
            for owner, rows in by_speaker.items()
            for row in rows
        ],
        schema={PLACE: pl.String(), **schema.table("tumours").types},
    )


def _pretreated(form: Form) -> pl.Series:
    """Whether each row says that other treatment came before the operation, which makes its pT a ypT."""
    treatment = form.text("treatment")
    found = treatment.str.contains(_BEFORE_SURGERY) & ~treatment.str.contains(_DENIED)
    for header in [header for header in form.others if re.search(_BEFORE_SURGERY, header)]:
        cells = form.decoded(header)
        # Without a legend, a 1 beside a 2 may be either answer.
        found |= ~cells.str.contains(_DENIED) & ("2" not in cells)
    return found.fill_null(False).alias("pretreated")


@lru_cache(maxsize=4096)
def read_stage_cell(column: str, cell: str, header: str = "") -> list[Category]:
    """The categories in a cell of one of `STAGE_COLUMNS`, if that column's letter is among them."""
    letter, basis = letter_and_basis(column)
    bare = "" if column == "overall_stage" else letter
    # Sheets put 0 for a control, and for a patient who had no operation.
    if letter == "t" and not cell.strip("0.,"):
        return []
    found = tnm.read_tnm((bare == "t" and tnm.undo_excel_date(cell)) or cell, bare)
    timing = "y" if header.lower().startswith("y") else tnm.timing_named_in(header)
    found = [replace(each, basis=each.basis or basis, timing=each.timing or timing) for each in found]
    return found if any(each.letter == letter for each in found) else []


@cache
def letter_and_basis(column: str) -> tuple[str, str | None]:
    """What one of `STAGE_COLUMNS` holds: `clinical_n` gives n and clinical, `tnm` t and None."""
    first, _, rest = column.partition("_")
    if first in tnm.BASES.values():
        return rest[0], first
    return ("t" if column == "overall_stage" else column[0]), None


def stored_readings(row: Mapping[str, Any], letter: str) -> list[Reading]:
    """The categories of a row of `tumours`, each with its original cell where that is kept."""
    stage = row.get(f"{letter}_stage")
    found: list[Reading] = []
    for basis in (*tnm.BASES.values(), None):
        name = row.get(f"{basis}_{letter}") if basis else stage
        is_stage = name == stage and (letter != "t" or basis == row.get("t_basis"))
        if name and (basis or (is_stage and all(each.category.name != stage for each in found))):
            cell = (is_stage and row.get(f"{letter}_stage_original")) or name
            found += [
                Reading(replace(each, basis=basis), cell, "", int(not basis))
                for each in tnm.read_tnm(name)[:1]
            ]
    return found


def stage_values(letter: str, readings: Sequence[Reading], chosen: Reading | None) -> Values:
    """The columns of `tumours` that the readings of one letter fill."""
    values: Values = {}
    for basis in tnm.BASES.values():
        best = tnm.stage_among(each for each in readings if each.category.basis == basis)
        if best and letter != "m":
            values[f"{basis}_{letter}"] = best.category.name
    if chosen:
        values |= {f"{letter}_stage": chosen.category.name, f"{letter}_stage_original": chosen.cell}
    if chosen and letter == "t":
        values |= {"t_basis": chosen.category.basis, "advanced": chosen.category.advanced}
    return values


def after_treatment(readings: Sequence[Reading]) -> list[Reading]:
    """The readings, with ypT's `y` on the N of the same specimen: a pN, or a bare N beside it."""
    specimens = [
        each for each in readings if (each.category.letter, each.category.basis) == ("t", "pathological")
    ]
    timings = {each.category.timing for each in specimens}
    if len(timings) != 1 or not (timing := timings.pop()):
        return list(readings)
    in_column_t = any(each.precedence < 0 for each in specimens)
    return [
        _timed(each, timing)
        if each.category.basis == "pathological"
        or (in_column_t and (each.category.letter, each.category.basis) == ("n", None))
        else each
        for each in readings
    ]


def _timed(reading: Reading, timing: str) -> Reading:
    return replace(reading, category=replace(reading.category, timing=reading.category.timing or timing))


def place_values(cells: Mapping[str, str]) -> tuple[Values, list[tuple[str, str]]]:
    """The location and site in some of `PLACE_COLUMNS`; and each column that leaves doubt, with the cause."""
    places = {column: read_place(cell) for column, cell in cells.items()}
    location = next((place.location for place in places.values() if place), None)
    # `Tongue` needs the location, or a subsite such as `base`.
    together = read_place(" ".join(cell for column, cell in cells.items() if column != "topography"))
    values: Values = {}
    doubts, unread = [], []
    for column, cell in cells.items():
        place = places[column] or read_place(cell, location) or together
        if place is None or place.spans_sites:
            unread.append(column)
            doubts.append((column, "names several sites" if place else _UNKNOWN))
        for name, value in (("location", place.location), ("site", place.site)) if place else ():
            if value and values.setdefault(name, value) != value:
                doubts.append((column, f"is {value}, but the row's {name} stays {values[name]}"))
            elif value:
                values.setdefault(f"{name}_original", cell)
    if unread and "site" not in values:
        typed = cells[next((column for column in ("subsite", "site") if column in unread), unread[0])]
        values |= {"site": typed, "site_original": typed}
    for name, column in (("location", "location"), ("site", "subsite" if "subsite" in cells else "site")):
        if column in cells:
            values[f"{name}_original"] = cells[column]
    return values, doubts


def replaced_by_correction(columns: Collection[str]) -> set[str]:
    """The columns of `tumours` that follow anew when these are corrected."""
    letters = {
        letter_and_basis(column)[0]
        for column in columns
        if column in STAGE_COLUMNS and column != "overall_stage"
    }
    return {
        name
        for letter in letters
        for name in (f"{letter}_stage", *(f"{basis}_{letter}" for basis in tnm.BASES.values()))
    }


class _Row:
    """One row's tumour cells. An empty one is None."""

    def __init__(
        self, place: str, cells: Mapping[str, str | None], headers: Mapping[str, str], pretreated: bool
    ) -> None:
        self.place, self.given = place, list(cells)
        self.cells = {column: cell for column, cell in cells.items() if cell}
        self.values, self.doubts = place_values(
            {name: self.cells[name] for name in PLACE_COLUMNS if name in self.cells}
        )
        self.values |= {name: self.cells.get(name) for name in ("topography", "treatment")}
        self.readings: list[Reading] = []
        self.unread: list[str] = []
        for column in [column for column in STAGE_COLUMNS if column in self.cells]:
            self._read_stage(column, headers[column])
        if pretreated:
            self.readings = [
                _timed(each, "y") if each.category.basis == "pathological" else each for each in self.readings
            ]
        if cell := self.cells.get("tnm_edition"):
            self.values["tnm_edition"] = tnm.read_edition(cell) or tnm.read_edition(f"TNM {cell}") or cell

    def _read_stage(self, column: str, header: str) -> None:
        cell, (letter, _) = self.cells[column], letter_and_basis(column)
        found = read_stage_cell(column, cell, header)
        # Beside a pT of `not operated`, a pN of 0 is no finding.
        if column == "pathological_n" and cell == "0" and "pathological_t" in self.unread:
            found = []
        own_column = column == f"{letter}_stage"
        self.readings += [
            Reading(each, cell, self.place, -int(own_column and each.letter == letter)) for each in found
        ]
        if found and (edition := tnm.read_edition(cell)):
            self.values.setdefault("tnm_edition", edition)
        if found and letter == "t" and (typed := tnm.undo_excel_date(cell)):
            self.doubts.append((column, f"is read as {typed}, which a spreadsheet has turned into a date"))
        if group := letter == "t" and tnm.read_overall_stage(cell):
            self.values["overall_stage"] = group
            if not found and column != "overall_stage":
                self.doubts.append((column, "is an overall stage, not a T category"))
        elif not found and column == "overall_stage":
            self.values.setdefault(column, cell)
            self.doubts.append((column, f"{_UNKNOWN}. If it is the T category, call the column t_stage"))
        elif not found:
            self.unread.append(column)
            hint = f". Write {letter.upper()}0 if that is meant" if cell == "0" else ""
            self.doubts.append((column, f"{_UNKNOWN} for {letter.upper()}{hint}"))


def _settle_stage(rows: Sequence[_Row], stored: Mapping[str, Any], report: Report, correcting: bool) -> None:
    """Put a speaker's T, N and M in the first of their rows."""
    first = rows[0]
    readings = after_treatment([reading for row in rows for reading in row.readings])
    _check_agreement(readings, report)
    for letter in "tnm":
        new = [each for each in readings if each.category.letter == letter]
        unread = [
            (column, row.cells[column])
            for row in rows
            for column in row.unread
            if letter_and_basis(column)[0] == letter
        ]
        corrected = [
            name for name in first.given if correcting and f"{letter}_stage" in replaced_by_correction([name])
        ]
        if not (new or unread or corrected):
            continue
        old = stored_readings(stored, letter)
        outdated = {each.category.basis for each in new} | {letter_and_basis(name)[1] for name in corrected}
        set_directly = f"{letter}_stage" in corrected
        if set_directly and (
            former := tnm.stage_among(each for each in old if each.category.name == stored[f"{letter}_stage"])
        ):
            outdated.add(former.category.basis)
        pool = [*new, *(each for each in old if each.category.basis not in outdated)]
        # A category without c or p says what the stage is, whatever was stored.
        overrules = any(each.category.basis is None for each in new) or (set_directly and not new)
        first.values |= stage_values(letter, pool, chosen := tnm.stage_among(new if overrules else pool))
        for column, cell in unread[:1] if chosen is None else ():
            is_spelling = letter_and_basis(column)[1] is None and not cell.isdigit()
            first.values |= {
                f"{letter}_stage": cell if is_spelling else None,
                f"{letter}_stage_original": cell,
            }
        if chosen and chosen.category.timing and letter == "t" and chosen in new:
            cause = "is not the extent before treatment, so advanced is unknown. Add the cT"
            report.notes.append(f"{chosen.place}: {chosen.cell!r} {cause}")
    for row in rows:
        if "advanced" in row.cells:
            _take_advanced(row.cells["advanced"], first.values, row.place, report)


def _check_agreement(readings: Iterable[Reading], report: Report) -> None:
    for one, other in combinations(readings, 2):
        earlier, later = one.category, other.category
        alike = (earlier.letter, earlier.basis, earlier.timing) == (later.letter, later.basis, later.timing)
        if alike and earlier.value[:2] != later.value[:2] and "X" not in earlier.value + later.value:
            if earlier.letter == "t" or one.place != other.place:
                cause = f"{earlier.letter}_stage {later.name!r} here and {earlier.name!r} in {one.place}"
                report.problem(other.place, f"conflicting values: {cause}")
            else:
                report.notes.append(
                    f"{one.place}: {other.cell!r} is kept, but the row's TNM has {earlier.name}"
                )


def _take_advanced(cell: str, values: Values, place: str, report: Report) -> None:
    if (stated := TRUTH_OR_DIGIT.get(cell.lower())) is None:
        report.problem(place, f"advanced {cell!r} is not true or false")
    elif values.get("advanced") is None:
        values["advanced"] = stated
    elif values["advanced"] != stated:
        report.problem(place, f"advanced is {cell!r} beside {values.get('t_stage')}; it means T3 or T4")
