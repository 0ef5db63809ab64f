"""Bringing the tables that release 0.1.0 read from sheets to format 2."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from afdb.errors import some
from afdb.formats.sheets.grids import as_text
from afdb.ingest.clinical import tnm
from afdb.ingest.clinical.sites import LOCATIONS, SITES, read_place
from afdb.ingest.clinical.tnm import Reading
from afdb.ingest.clinical.tumours import Values, place_values, read_stage_cell, stage_values, stored_readings
from afdb.ingest.sheets.cells import missing_codes
from afdb.ingest.sheets.headers import names_an_id
from afdb.ingest.sheets.identifying import identifies, unfit_as_id
from afdb.store import schema
from afdb.store.migration import Migration

_SHOWN = ("location", "site", "t_stage", "advanced", "n_stage", "m_stage", "clinical_t")
_AGAIN = "Import their sheet again, with --replace"


def add_sheet_columns(migration: Migration) -> None:
    """A sheet's own `task`, and the `recording_age` that 0.1.0 made, keep their names and values."""
    for table in ("recordings", "texts"):
        stored = migration.snapshot().sql(f"FROM {table} LIMIT 0").schema
        new: dict[str, None] = {} if "task" in stored else {"task": None}
        if table == "recordings" and not stored.get("recording_age", pl.String()).is_numeric():
            new["recording_age"] = None
        migration.add_columns(table, **new)
    migration.add_columns("recordings", sounds_like=None)
    migration.add_columns("tumours", clinical_n=None, pathological_n=None)
    speakers = migration.table("speakers")
    # `cohort` now has these names from other tables.
    if taken := [
        name for name in ("task", "recording_age", "clinical_n", "pathological_n") if name in speakers
    ]:
        migration.unsaved["speakers"] = speakers.rename({name: f"speaker_{name}" for name in taken})
        migration.note(f"These columns of speakers now start with speaker_: {', '.join(taken)}.")


def mend_tumours(migration: Migration) -> None:
    """Read the stored cells by today's rules. What the user has set, and what cannot be told, stays."""
    stored = migration.table("tumours")
    if stored.is_empty():
        return
    speakers = {row["speaker_id"]: row for row in migration.table("speakers").iter_rows(named=True)}
    ticks = _ticks_taken_for_stages(stored, next(iter(speakers.values()), {}))
    # A legend such as `1=T1-2; 2=T3-4` stood in the header, which is not stored.
    coded = set(stored["t_stage_original"].drop_nulls()) == {"1", "2"}
    rows = []
    for old in stored.iter_rows(named=True):
        row, speaker = old | _cleared(old, ticks), speakers.get(old["speaker_id"], {})
        row |= _mended_place(row, speaker) | _mended_t(row)
        for letter in "nm":
            row |= _mended_category(letter, row, old, speaker)
        changes = [
            f"{name} {_shown(old[name])} is now {_shown(row[name])}"
            for name in _SHOWN
            if old[name] != row[name]
        ]
        if sentences := [*filter(None, [", ".join(changes)]), *_doubts(old, row, coded)]:
            migration.note(f"{'. '.join(sentences)}.", old["speaker_id"])
        rows.append(row)
    mended = pl.DataFrame(rows, stored.schema)
    migration.replace("tumours", mended.filter(pl.any_horizontal(pl.exclude("speaker_id").is_not_null())))


def name_doubtful_cells(migration: Migration) -> None:
    """0.1.0 stored every column and every code. Only the user can say whether these may stay."""
    if kind := unfit_as_id("id", migration.table("speakers")["speaker_id"]):
        migration.note(f"The speakers' ids seem to be {kind}. Make a new corpus with study codes.")
    for (scale,), rows in migration.table("ratings").group_by("scale", maintain_order=True):
        if codes := missing_codes(as_text(rows["value"]), None):
            migration.note(
                f"The ratings of {scale} hold {some(codes)}. If that means missing, import their sheet "
                "again with --replace and --missing."
            )
    for table in ("speakers", "recordings"):
        for column in migration.table(table).drop(schema.table(table).types.names()):
            if kind := identifies(column.name, column.cast(pl.String)):
                migration.note(
                    f"{table}.{column.name} seems to hold {kind}. `afdb forget --column` erases it."
                )
            elif not names_an_id(column.name) and (codes := missing_codes(as_text(column), None)):
                migration.note(
                    f"{table}.{column.name} holds {some(codes)}. If that means missing, import its "
                    "sheet again with --replace and --missing."
                )


def _ticks_taken_for_stages(stored: pl.DataFrame, speaker: dict[str, Any]) -> set[str]:
    """`clinical_t` if it came from a CT of 0 and 1, and `m_stage` if it came from a tick for male."""
    spelt_out = (pl.col("t_basis") == "clinical") & ~pl.col("t_stage_original").str.contains(r"^\d")
    bare = set(stored.filter(~spelt_out.fill_null(False))["clinical_t"].drop_nulls())
    ticks = {"clinical_t"} if "T0" in bare and bare <= {"T0", "T1"} else set()
    return ticks | (
        {"m_stage"} if not stored["t_stage"].count() or {"f", "v", "w"} & speaker.keys() else set()
    )


def _cleared(row: Values, ticks: set[str]) -> Values:
    names = []
    if "m_stage" in ticks and row["m_stage_original"] in ("0", "1", "x", "X"):
        names += ["m_stage", "m_stage_original"]
    if "clinical_t" in ticks and row["t_basis"] != "clinical":
        names += ["clinical_t"]
    elif "clinical_t" in ticks and row["t_stage_original"] in ("0", "1"):
        names += ["clinical_t", "t_stage", "t_stage_original", "t_basis", "advanced"]
    return dict.fromkeys(names)


def _mended_place(row: Values, speaker: Values) -> Values:
    if row["location"] in (None, *LOCATIONS) and row["site"] in (None, *SITES):
        return {}
    cells = {name: row[name] for name in ("location", "site") if row[name]}
    # Beside a Subsite, 0.1.0 kept the Site as an own column.
    if read_place(wider := str(speaker.get("speaker_site"))):
        cells.setdefault("location", wider)
    values, _ = place_values(cells)
    originals = {name: row[name] or values.get(name) for name in ("location_original", "site_original")}
    return {"location": values.get("location"), "site": values.get("site"), **originals}


def _mended_t(row: Values) -> Values:
    cell, basis = row["t_stage_original"], row["t_basis"]
    found = read_stage_cell(f"{basis}_t" if basis else "t_stage", cell) if cell else []
    new = [Reading(each, cell, precedence=-1) for each in found if each.letter == "t"]
    if not (new or basis):
        return {}
    bases = {basis, *(each.category.basis for each in new)}
    pool = [*new, *(each for each in stored_readings(row, "t") if each.category.basis not in {*bases, None})]
    # A T without c or p may be the user's correction.
    chosen = tnm.stage_among(new if any(each.category.basis is None for each in new) else pool)
    values = dict.fromkeys(("t_stage", "t_basis", "advanced", "clinical_t", "pathological_t"))
    values |= stage_values("t", pool, chosen)
    # So may an `advanced` that the stored T did not give.
    if row["advanced"] is not None and not _gave_advanced(row):
        return values | {"advanced": row["advanced"]} if values["advanced"] in (None, row["advanced"]) else {}
    return values


def _gave_advanced(row: Values) -> bool:
    stored = tnm.read_tnm(row["t_stage"])
    return [each.name for each in stored] == [row["t_stage"]] and stored[0].advanced is not None


def _mended_category(letter: str, row: Values, old: Values, speaker: Values) -> Values:
    cell = row[f"{letter}_stage_original"]
    # A T cell that 0.1.0 could not read gave no N and M.
    if cell is None and old["t_stage"] == old["t_stage_original"]:
        cell = old["t_stage_original"]
    found = tnm.read_tnm(cell, letter if row[f"{letter}_stage"] else "") if cell else []
    readings = [Reading(each, cell, precedence=-1) for each in found if each.letter == letter]
    # Beside a pN, 0.1.0 kept the cN as an own column.
    if any(each.category.basis for each in readings) and (clinical := speaker.get(f"c{letter}")) is not None:
        readings += [
            Reading(each, str(clinical)) for each in read_stage_cell(f"clinical_{letter}", str(clinical))
        ]
    return stage_values(letter, readings, tnm.stage_among(readings))


def _doubts(old: Values, row: Values, coded: bool) -> Iterator[str]:
    """Why the stored cells do not settle a speaker's stage."""
    cell = old["t_stage_original"] or ""
    t, n = (next(iter(tnm.read_tnm(row[name] or "")), None) for name in ("t_stage", "n_stage"))
    is_open = not row["t_stage"] or (t and t.doubt and (row["advanced"] is None or cell == "0"))
    if old["t_stage"] and is_open:
        yield f"{cell!r} does not give the extent before treatment. {_AGAIN}"
    elif cell == "1" and row["t_basis"] == "clinical" and not coded:
        yield "T1 was read from a bare 1. If that is chemotherapy, clear it with `afdb correct --set cT=`"
    elif cell and coded:
        yield f"T was read from a column of 1 and 2, which may be codes. {_AGAIN}"
    treated = any(each.timing for each in tnm.read_tnm(cell))
    if n and (n.timing or (treated and not (row["clinical_n"] or row["pathological_n"]))):
        yield f"N may be from after treatment. {_AGAIN}"


def _shown(value: str | bool | None) -> str:
    return repr(value) if isinstance(value, str) else {None: "null", True: "true", False: "false"}[value]
