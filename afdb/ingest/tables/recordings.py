"""Rows of `recordings`: what a sheet says of them, and what becomes of a stored one that changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from afdb.errors import AfdbError, did_you_mean, some
from afdb.ingest.clinical.people import ages
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import without_missing
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.merging import Merge, merge, stacked
from afdb.ingest.sheets.own_columns import own_columns
from afdb.ingest.sheets.references import of_known_recordings, recording_ids
from afdb.ingest.tables.speakers import names_in_use, refuse_unlisted
from afdb.ingest.tables.texts import task_cells
from afdb.ingest.tables.trials import rescore_transcriptions
from afdb.ingest.tables.visits import LONGEST_DAYS
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.forgotten import forgotten_columns
from afdb.store.snapshot import Snapshot

IMPORTED = "imported"

# What a sheet may say of a recording. afdb works out the other columns.
DESCRIBED = (
    "recording_id",
    "speaker_id",
    "text_id",
    "visit",
    "days_since_treatment",
    "task",
    "recording_age",
)


@dataclass(frozen=True)
class RecordingChanges:
    """`replaced` recordings get other scores. The `rerecorded` ones lose users' tiers too."""

    rows: Merge
    replaced: Sequence[str] = ()
    rerecorded: Sequence[str] = ()
    # Who speaks in the recordings that were planned.
    speaker_ids: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.rows)

    def apply(self, commit: Commit) -> None:
        """Store the rows, and drop what no longer holds. The caller then appends the new scores."""
        commit.drop_made_from(self.replaced, "audio", "scores")
        commit.drop_made_from(self.rerecorded, "source")
        self.rows.apply(commit)
        if self.rows.changed.height:
            moved = commit.base.sql(
                """SELECT recording_id FROM changed JOIN recordings USING (recording_id)
                WHERE changed.text_id IS DISTINCT FROM recordings.text_id""",
                changed=self.rows.changed,
            )
            commit.drop_made_from(moved["recording_id"], "text")
            rescore_transcriptions(commit, moved)


def computed_columns() -> pl.Schema:
    types = schema.table("recordings").types
    return pl.Schema({name: dtype for name, dtype in types.items() if name not in DESCRIBED})


def described_rows(snapshot: Snapshot, form: Form, report: Report) -> pl.DataFrame:
    """A sheet's rows with the `DESCRIBED` columns and its other ones. `recording_id` may be null."""
    stored = snapshot.sql("FROM recordings LIMIT 0").schema
    return pl.DataFrame(
        [
            form.places,
            form.ids("recording_id", report, required=False),
            form.ids("speaker_id", report, required="speaker_id" in form.known),
            form.ids("text_id", report, required=False),
            without_missing(form.ids("visit", report, required=False)),
            form.numbers("days_since_treatment", report, -LONGEST_DAYS, LONGEST_DAYS),
            task_cells(snapshot, "recordings", form, report)[0],
            ages(form, "recording_age", report),
            *own_columns(
                form,
                stored,
                names_in_use(snapshot, "recordings"),
                "recording",
                report,
                forgotten_columns(snapshot.manifest),
            ),
        ]
    )


def with_defaults(rows: pl.DataFrame, **defaults: str | None) -> pl.DataFrame:
    """Fill the empty cells of columns for which an option gives a value."""
    given = {name: value.strip() for name, value in defaults.items() if value and value.strip()}
    return rows.with_columns(pl.col(name).fill_null(pl.lit(value)) for name, value in given.items())


def refuse_duplicates(rows: pl.DataFrame, report: Report) -> None:
    repeated = rows.drop_nulls("recording_id").filter(pl.col("recording_id").is_duplicated())
    places = pl.col(PLACE)
    other = (
        pl.when(places == places.first()).then(places.last()).otherwise(places.first()).over("recording_id")
    )
    report.refuse(
        repeated.with_columns(_other=other),
        lambda row: f"duplicate recording_id {row['recording_id']!r}, which {row['_other']} has too",
    )


def plan_recordings(
    snapshot: Snapshot,
    rows: pl.DataFrame,
    report: Report,
    *,
    replace: bool,
    scored: Sequence[str],
    rerecorded: Sequence[str],
) -> RecordingChanges:
    """The `scored` recordings are new or get new scores, and their `rows` have the computed columns.

    The `rerecorded` ones among them are stored with another sound, so their tiers' times no longer hold.
    """
    is_scored = pl.col("recording_id").is_in(scored)
    stored, computed = snapshot.table("recordings"), computed_columns()
    rows = rows.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in computed.items() if name not in rows
    )
    lasting = [name for name in computed if name != "annotation_hash"]
    kept = rows.filter(~is_scored).drop(lasting).join(stored[["recording_id", *lasting]], "recording_id")
    replaced = rows.filter(is_scored).join(stored, "recording_id", "semi")
    if replaced.height:
        heard = snapshot.sql("FROM trials SEMI JOIN ids USING (recording_id)", ids=replaced[["recording_id"]])
        report.notes.append(
            f"Replaced: {some(replaced['recording_id'])}. "
            "Their imported ratings stay; alignments, measures and verdicts go."
            + f" So do your tiers of {some(rerecorded)}." * bool(rerecorded)
            + f" So do {heard.height:,} answers from `afdb listen`, with the ratings that they made."
            * bool(heard.height)
        )
    rows = pl.concat([kept, rows.filter(is_scored)], how="diagonal_relaxed")
    changes = merge("recordings", stored, rows, report, replace=replace, verbatim=computed.names())
    speaker_ids = rows["speaker_id"].unique(maintain_order=True).to_list()
    return RecordingChanges(changes, replaced["recording_id"].to_list(), rerecorded, speaker_ids)


def plan_descriptions(
    snapshot: Snapshot, forms: Sequence[Form], report: Report, *, replace: bool, skip_bad: bool = False
) -> RecordingChanges:
    """What sheets without audio, or a correction, change in the recordings that the corpus has."""
    if not forms:
        return RecordingChanges(Merge("recordings"))
    found = Report()
    frames = [
        described_rows(snapshot, form, found).with_columns(recording_ids(form, found)) for form in forms
    ]
    rows = of_known_recordings(snapshot, "recordings", stacked(frames, report), found)
    refuse_duplicates(rows, found)
    refuse_unlisted(snapshot, rows, [], found, always=True)
    rows = report.skip_or_refuse("recordings", rows, found, skip_bad)
    verbatim = [name for form in forms if form.is_correction for name in form.verbatim]
    stored = snapshot.table("recordings")
    return RecordingChanges(merge("recordings", stored, rows, report, replace=replace, verbatim=verbatim))


def is_export(form: Form) -> bool:
    """Whether a sheet is the table `recordings` as afdb exports it."""
    return {"recording_id", "audio_hash", "frames_hash"} <= set(form.sheet.cells.columns)


def check_recordings(snapshot: Snapshot, wanted: Collection[str]) -> None:
    known = set(snapshot.sql("SELECT recording_id FROM recordings").to_series())
    if unknown := [name for name in wanted if name not in known]:
        raise AfdbError(
            f"{snapshot.root}: there is no recording {', '.join(unknown)}.{did_you_mean(unknown[0], known)}"
        )


def check_estimator(snapshot: Snapshot, estimator: str) -> None:
    """A corpus never mixes the scores of two estimators."""
    if others := set(snapshot.sql("SELECT DISTINCT estimator FROM recordings").to_series()) - {estimator}:
        if IMPORTED in others:
            cause = "holds imported frames, so it takes no audio. Ingest into a new corpus."
        elif estimator == IMPORTED:
            cause = "holds the scores of its own estimator, so it takes no frames. Import into a new corpus."
        else:
            cause = (
                f"was scored by another estimator ({min(others)[:12]}, not {estimator[:12]}). "
                "Leave out --model to use that one, or move the corpus with `afdb reestimate`."
            )
        raise AfdbError(f"{snapshot.root} {cause}")
