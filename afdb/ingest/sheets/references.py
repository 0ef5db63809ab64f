"""Rows that refer to a stored recording or speaker."""

from collections.abc import Collection

import polars as pl

from afdb.errors import did_you_mean, some
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.forms import Form
from afdb.store.forgotten import Kind, is_forgotten
from afdb.store.snapshot import Snapshot

_HINTED = 50
_STORED_AS = {
    "speaker": ("speakers", "speaker_id"),
    "recording": ("recordings", "recording_id"),
    "text": ("texts", "text_id"),
    "audio": ("recordings", "audio_hash"),
}


def stems(files: pl.Series) -> pl.Series:
    """Recordings' default ids. Sheets hold paths with either kind of slash."""
    return files.str.replace(r"(?s)^.*[/\\]", "").str.replace(r"(.)\.[^.]*$", "$1").alias("recording_id")


def recording_ids(form: Form, report: Report) -> pl.Series:
    """The `recording_id` column, or else the stems in the `file` column."""
    if "recording_id" in form.known or "file" not in form.known:
        form.require("recording_id")
        return form.ids("recording_id", report)
    files = form.text("file")
    form.refuse("file", files.is_null(), "is empty", report)
    return stems(files)


def refuse_unknown(rows: pl.DataFrame, column: str, known: set[str], cause: str, report: Report) -> None:
    """`cause` has `{}` for the id."""
    unknown = rows.filter(~pl.col(column).is_in(known))
    hints = {name: _nearest_id(name, known) for name in unknown[column].unique(maintain_order=True)[:_HINTED]}
    report.refuse(unknown, lambda row: cause.format(repr(row[column])) + hints.get(row[column], ""))


def _nearest_id(name: str, known: Collection[str]) -> str:
    """A suggestion for an unknown id. Spreadsheets drop leading zeros."""
    if len(known) > 2000:  # Comparing each of many unknown ids with all of these would take minutes.
        return ""
    alike = [each for each in known if each.casefold().lstrip("0") == name.casefold().lstrip("0")]
    return f" Did you mean {alike[0]}?" if alike else did_you_mean(name, known)


def of_known_recordings(snapshot: Snapshot, table: str, rows: pl.DataFrame, report: Report) -> pl.DataFrame:
    """Leave out the rows of erased recordings, and refuse those of unknown ones."""
    rows = without_forgotten(snapshot, table, rows, report, "recording")
    known = set(snapshot.sql("SELECT recording_id FROM recordings").to_series())
    refuse_unknown(rows, "recording_id", known, "unknown recording {}.", report)
    return rows


def without_forgotten(
    snapshot: Snapshot, table: str, rows: pl.DataFrame, report: Report, kind: Kind
) -> pl.DataFrame:
    """Leave out the rows whose speaker, recording, text or audio `afdb forget` has erased."""
    if "forgotten" not in snapshot.manifest.settings:
        return rows
    owner, column = _STORED_AS[kind]
    new = set(rows[column].drop_nulls()) - set(snapshot.sql(f"SELECT {column} FROM {owner}").to_series())
    erased = rows[column].is_in([each for each in new if is_forgotten(snapshot.manifest, kind, each)])
    if len(places := rows[PLACE].filter(erased).unique(maintain_order=True)):
        report.notes.append(f"Skipped, because `afdb forget` has erased the speaker: {some(places)}")
        report.count(table, skipped=int(erased.sum()))
    return rows.filter(~erased.fill_null(False))
