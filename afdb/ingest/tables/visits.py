"""What sheets change in `visits`, and the visits in a sheet that has a row for each, such as REDCap's."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace as with_fields

import polars as pl

from afdb.errors import some
from afdb.formats.sheets.grids import as_text
from afdb.ingest.clinical import people
from afdb.ingest.report import Report
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import SPEAKER_COLUMNS, VISIT_COLUMNS, plain, recognise
from afdb.ingest.sheets.merging import Merge, merge, one_row_each, stacked
from afdb.ingest.sheets.own_columns import own_columns
from afdb.ingest.sheets.references import without_forgotten
from afdb.store import schema
from afdb.store.forgotten import forgotten_columns
from afdb.store.snapshot import Snapshot

KEY = ["speaker_id", "visit"]
LONGEST_DAYS = 36_500

_REDCAP = {
    "record": "recordid",
    "event": "redcapeventname eventname",
    "instrument": "redcaprepeatinstrument repeatinstrument",
    "instance": "redcaprepeatinstance repeatinstance",
}
_FORM_STATUS = re.compile(r"(.+ )?complete( \d+)?")
_STATUSES = ["0", "1", "2", "incomplete", "unverified", "complete"]
_ARM = r"(?i)_arm_\d+$| \(arm \d+.*\)$"


def visit_rows(
    snapshot: Snapshot, forms: Sequence[Form], taken: Collection[str], report: Report
) -> pl.DataFrame:
    """The sheets' rows, but for those of erased speakers. `taken` are column names."""
    stored = snapshot.sql("FROM visits LIMIT 0").schema
    frames = [
        pl.DataFrame(
            [
                form.places,
                form.ids("speaker_id", report),
                form.ids("visit", report),
                form.dates("visit_date", report),
                form.numbers("days_since_treatment", report, -LONGEST_DAYS, LONGEST_DAYS),
                people.ages(form, "age", report),
                *own_columns(form, stored, taken, "visit", report, forgotten_columns(snapshot.manifest)),
            ]
        )
        for form in forms
    ]
    return without_forgotten(snapshot, "visits", stacked(frames, report), report, "speaker")


def plan_visits(snapshot: Snapshot, rows: pl.DataFrame, report: Report, *, replace: bool) -> Merge:
    stored = snapshot.table("visits")
    rows = one_row_each(respelt(rows, pl.concat([stored[KEY], rows[["visit"]]], how="diagonal")), KEY, report)
    report.tally(rows["visit"])
    return merge("visits", stored, rows, report, replace=replace)


def respelt(rows: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    """Rows with each visit as `like` first spells it: `Month 6`, `month6` and `month_6_arm_1` are one."""
    folded = pl.col("visit").str.replace(_ARM, "").str.to_lowercase().str.replace_all("[ _]", "")
    spellings = like.select("speaker_id", _folded=folded, _spelling="visit").drop_nulls("_spelling")
    theirs = spellings.unique(["speaker_id", "_folded"], keep="first")
    # Another speaker may be in another arm.
    anybodys = spellings.filter(~pl.col("_spelling").str.contains(_ARM)).unique("_folded", keep="first")
    return (
        rows.with_columns(_folded=folded)
        .join(theirs, ["speaker_id", "_folded"], "left", maintain_order="left")
        .join(anybodys.drop("speaker_id"), "_folded", "left", maintain_order="left")
        .with_columns(visit=pl.coalesce("_spelling", "_spelling_right", "visit"))[rows.columns]
    )


def moved_to_visits(speakers: pl.DataFrame, rows: pl.DataFrame) -> list[str]:
    """The speakers' own columns whose values all stand in these visits.

    An early export had only the first visit, and that value must not pass for the later ones.
    """

    def pairs(table: pl.DataFrame, name: str) -> set[tuple[str, str]]:
        return set(pl.DataFrame([table["speaker_id"], as_text(table[name])]).drop_nulls().rows())

    own = [name for name in speakers.columns if name not in schema.table("speakers").types and name in rows]
    return [name for name in own if pairs(speakers, name) <= pairs(rows, name)]


def note_unjoined(recordings: pl.DataFrame, visits: pl.DataFrame, report: Report) -> None:
    """Tell of recordings that get nothing from their speaker's visits, since none has their name."""
    unjoined = recordings.join(visits, "speaker_id", "semi").join(visits, KEY, "anti", maintain_order="left")
    if unjoined.height:
        report.notes.append(
            "These recordings' visits have no row in visits, "
            f"which has {some(visits['visit'].unique().sort())}: "
            + some(
                f"{name} ({visit or 'no visit'})"
                for name, visit in unjoined[["recording_id", "visit"]].rows()
            )
        )


def is_redcap(headers: Sequence[str]) -> bool:
    return bool(recognise(headers, _REDCAP).keys() - {"record"})


def without_redcap_layout(form: Form) -> Form:
    """Without REDCap's own columns, and with its events and repeated forms as the column `visit`."""
    cells, speaker = form.sheet.cells, form.known["speaker_id"]
    if not (layout := recognise(cells.columns, _REDCAP)):
        return form
    statuses = [
        header
        for header in form.others
        if _FORM_STATUS.fullmatch(plain(header)) and cells[header].str.to_lowercase().is_in(_STATUSES).all()
    ]
    own = [header for name, header in layout.items() if name != "record"]
    form = with_fields(form, ignored=[*form.ignored, *statuses, *own])
    if not own:
        return form
    parts = pl.DataFrame(
        {"speaker": cells[speaker]}
        | {name: cells[layout[name]] if name in layout else [None] * cells.height for name in _REDCAP},
        schema=dict.fromkeys(["speaker", *_REDCAP], pl.String),
    )
    # An event's first instance of a repeated form belongs to the event itself.
    repeat = pl.when(pl.col("event").is_null() | (pl.col("instance") != "1")).then(
        pl.concat_str(pl.col("instrument").fill_null(""), "instance", separator=" ").str.strip_chars()
    )
    visit = pl.concat_str("event", repeat, separator=" ", ignore_nulls=True).replace("", None)
    # The study's own code is typed in one event only.
    code = pl.col("speaker").drop_nulls().first().over("record") if "record" in layout else pl.col("speaker")
    form = form.with_cells(
        *parts.select(pl.col("speaker").fill_null(code).alias(speaker), visit.alias(own[0]))
    )
    return with_fields(form, known={**form.known, "visit": own[0]})


def speakers_and_visits(form: Form) -> tuple[Form, Form]:
    """Split a sheet with a row for each visit. A column filled at the first visit alone is the speaker's."""
    visits, cells = form.text("visit"), form.sheet.cells
    # Rows without a visit hold REDCap's forms that do not repeat.
    later = visits.is_not_null() if visits.has_nulls() else visits != visits.first()
    record = recognise(form.others, _REDCAP).get("record")
    of_visits = [header for header in form.others if header != record and cells[header].filter(later).count()]
    at_visits = form.part(VISIT_COLUMNS, of_visits)
    at_visits = with_fields(at_visits, sheet=form.sheet.rows_where(visits.is_not_null()))
    speakers = form.part(SPEAKER_COLUMNS, set(form.others) - set(of_visits))
    if "age" in form.known:
        ages = pl.DataFrame(
            [form.text("speaker_id"), form.text("age"), people.ages(form, "age", Report()).alias("years")]
        )
        youngest = pl.col("age").sort_by("years", nulls_last=True).first()
        earliest = ages.select(youngest.over("speaker_id")).to_series()
        speakers = speakers.with_cells(earliest.alias(form.known["age"]))
    return speakers, at_visits
