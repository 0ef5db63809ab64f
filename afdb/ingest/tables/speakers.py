"""What sheets change in `speakers` and `tumours`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from afdb.errors import some
from afdb.ingest.clinical import people, tumours
from afdb.ingest.clinical.columns import GROUP_HEADERS
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import plain
from afdb.ingest.sheets.merging import Merge, merge, one_row_each, stacked
from afdb.ingest.sheets.own_columns import own_columns
from afdb.ingest.sheets.references import refuse_unknown, without_forgotten
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.forgotten import forgotten_columns
from afdb.store.snapshot import Snapshot

# Once a sheet has listed the speakers, a recording of anyone else is a mistake.
_LISTED = "speakers_listed"


@dataclass(frozen=True)
class SpeakerChanges:
    speakers: Merge
    tumours: Merge
    listed: bool

    def __bool__(self) -> bool:
        return bool(self.speakers or self.tumours or self.listed)

    def apply(self, commit: Commit) -> None:
        self.speakers.apply(commit)
        self.tumours.apply(commit)
        if self.listed:
            commit.manifest.settings[_LISTED] = True


def plan_speakers(
    snapshot: Snapshot,
    forms: Sequence[Form],
    report: Report,
    *,
    listed: bool = True,
    replace: bool = False,
    also: Iterable[str] = (),
    taken: Collection[str] = (),
) -> SpeakerChanges:
    """What speakers sheets change. `also` are speakers known by id alone; `taken` are column names."""
    if not forms and not (also := list(also)):
        return SpeakerChanges(Merge("speakers"), Merge("tumours"), False)
    verbatim = [name for form in forms if form.is_correction for name in form.verbatim]
    stored, listed = snapshot.table("speakers"), listed and _LISTED not in snapshot.manifest.settings
    taken = {*taken, *names_in_use(snapshot, "speakers")}
    bare = schema.id_table("speaker_id", also).with_columns(_place=pl.lit(""))
    rows = stacked(
        [*(_speaker_rows(snapshot, form, stored.schema, taken, report) for form in forms), bare], report
    )
    rows = one_row_each(rows, ["speaker_id"], report)
    rows = without_forgotten(snapshot, "speakers", rows, report, "speaker")
    speakers = merge("speakers", stored, rows, report, replace=replace, verbatim=verbatim)
    changes = SpeakerChanges(
        speakers, _plan_tumours(snapshot, forms, rows, report, replace, verbatim), listed
    )
    if any(form.origins is None for form in forms):
        _tally(changes.speakers.onto(stored), changes.tumours.onto(snapshot.table("tumours")), rows, report)
    return changes


def listed_speakers(snapshot: Snapshot) -> list[str]:
    """The corpus's speakers, if a sheet has listed them."""
    listed = snapshot.manifest.settings.get(_LISTED)
    return snapshot.sql("SELECT speaker_id FROM speakers").to_series().to_list() if listed else []


def refuse_unlisted(
    snapshot: Snapshot, rows: pl.DataFrame, forms: Sequence[Form], report: Report, *, always: bool = False
) -> None:
    """A problem for each row whose speaker no sheet has listed, if any sheet has listed speakers."""
    if always or forms or snapshot.manifest.settings.get(_LISTED):
        known = {*snapshot.sql("SELECT speaker_id FROM speakers").to_series()}
        known.update(name for form in forms for name in form.text("speaker_id").drop_nulls())
        refuse_unknown(rows, "speaker_id", known, "unknown speaker {}: no speakers sheet lists it.", report)


def columns_of(snapshot: Snapshot, table: str) -> list[str]:
    return snapshot.sql(f"FROM {table} LIMIT 0").columns


def names_in_use(snapshot: Snapshot, table: str) -> set[str]:
    """The names that a new own column of a table cannot have, since `cohort` joins it with the others."""
    others = {*columns_of(snapshot, "cohort")} - {*columns_of(snapshot, table), "visit_date"}
    return others | {*schema.table(table).types}


def _speaker_rows(
    snapshot: Snapshot, form: Form, stored: pl.Schema, taken: Collection[str], report: Report
) -> pl.DataFrame:
    if "role" not in form.known and (
        groups := [each for each in form.others if plain(each) in GROUP_HEADERS]
    ):
        report.notes.append(
            f"{form.sheet.name}: {groups[0]!r} does not say patient or control, so it is no role"
        )
    ids = form.text("speaker_id").drop_nulls()
    if not form.ignored and len(repeated := ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        report.notes.append(f"{form.sheet.name}: duplicate rows agree, and are joined: {some(repeated)}")
    known = [
        form.places,
        form.ids("speaker_id", report),
        people.roles(form, report),
        people.sexes(form, report),
        people.ages(form, "age", report),
    ]
    return pl.DataFrame(
        [*known, *own_columns(form, stored, taken, "speaker", report, forgotten_columns(snapshot.manifest))]
    )


def _plan_tumours(
    snapshot: Snapshot,
    forms: Sequence[Form],
    speakers: pl.DataFrame,
    report: Report,
    replace: bool,
    verbatim: Collection[str],
) -> Merge:
    if not (given := {column for form in forms for column in form.known if column in tumours.COLUMNS}):
        return Merge("tumours")
    stored, correcting = snapshot.table("tumours"), any(form.is_correction for form in forms)
    rows = tumours.tumour_rows(forms, stored, report, correcting=correcting)
    rows = one_row_each(rows, ["speaker_id"], report, tumours.FOLLOWERS)
    rows = rows.join(speakers, "speaker_id", "semi", maintain_order="left")
    if correcting:
        verbatim = {*verbatim, *tumours.replaced_by_correction(given)}
        # To clear a value of a speaker without a tumour adds no row.
        filled = pl.any_horizontal(pl.exclude(PLACE, "speaker_id").is_not_null())
        rows = rows.filter(filled | pl.col("speaker_id").is_in(stored["speaker_id"].implode()))
    if rows.is_empty():
        return Merge("tumours")
    return merge(
        "tumours", stored, rows, report, replace=replace, followers=tumours.FOLLOWERS, verbatim=verbatim
    )


def _tally(speakers: pl.DataFrame, found: pl.DataFrame, named: pl.DataFrame, report: Report) -> None:
    """The roles of the sheets' speakers, and the location and T stage of those who may have a tumour."""
    speakers = speakers.join(named, "speaker_id", "semi")
    report.tally(speakers["role"])
    with_tumour = pl.col("speaker_id").is_in(found["speaker_id"].implode())
    if speakers.select(with_tumour.any()).item():
        patients = speakers.filter(with_tumour | (pl.col("role") == "patient"))[["speaker_id"]]
        for column in patients.join(found, "speaker_id", "left")["location", "t_stage"]:
            report.tally(column)
