"""Correcting a speaker's or a recording's data, as a sheet of one row that wins over the corpus."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.ingest.report import Report
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import RECORDING_COLUMNS, SPEAKER_COLUMNS, Aliases, recognise, snake_case
from afdb.ingest.tables.recordings import DESCRIBED, check_recordings, computed_columns
from afdb.ingest.tables.speakers import columns_of
from afdb.ingest.tables.study import StudySheets
from afdb.recordings.tasks import checked_task
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

Cells = dict[str, str | None]

_SPEAKER = "FROM speakers LEFT JOIN tumours USING (speaker_id) WHERE speaker_id = ?"
_RECORDING = "FROM recordings WHERE recording_id = ?"


def correct_speaker(store: Store, speaker_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
    with store.commit() as commit:
        if commit.base.sql(_SPEAKER, [speaker_id]).is_empty():
            nearest = did_you_mean(speaker_id, commit.base.table("speakers")["speaker_id"])
            raise AfdbError(f"{store.root}: there is no speaker {speaker_id}.{nearest}")
        cells = _cells(values, SPEAKER_COLUMNS, columns_of(commit.base, "speakers"), "speaker_id")
        form = _form({"speaker_id": speaker_id, **cells}, SPEAKER_COLUMNS)
        return _update(commit, StudySheets(described=[form]), _SPEAKER, speaker_id)


def correct_recording(store: Store, recording_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
    with store.commit() as commit:
        check_recordings(commit.base, [recording_id])
        if set(values) == {"sounds_like"}:
            return _overrule(commit, recording_id, checked_task(str(values["sounds_like"]), "sounds_like"))
        stored = set(columns_of(commit.base, "recordings")) - set(computed_columns())
        cells = _cells(values, {name: RECORDING_COLUMNS[name] for name in DESCRIBED}, stored, "recording_id")
        form = _form({"recording_id": recording_id, **cells}, DESCRIBED)
        return _update(commit, StudySheets(recordings=[form]), _RECORDING, recording_id)


def _overrule(commit: Commit, recording_id: str, task: str) -> pl.DataFrame:
    """The user has listened, and knows which task it is."""
    verdict = pl.DataFrame({"recording_id": [recording_id], "sounds_like": [task]})
    commit.replace("recordings", commit.base.table("recordings").update(verdict, "recording_id"))
    return _changes(commit.base, commit.pending(), _RECORDING, recording_id)


def _cells(values: Mapping[str, Any], aliases: Aliases, stored: Collection[str], own_id: str) -> Cells:
    """Text by column. A sheet may add a column, but here an unknown key is a slip of the hand."""
    if not values:
        raise AfdbError("Say what to correct, as in --set age=63")
    cells: Cells = {}
    for key, value in values.items():
        column = snake_case(key)
        if column not in stored:
            column = next(iter(recognise([key], aliases)), column)
        if column == own_id:
            raise AfdbError(f"{key} cannot be corrected: it is the id that other rows refer to")
        if column not in stored and column not in aliases:
            known = sorted({*stored, *aliases} - {own_id})
            raise AfdbError(
                f"{key} cannot be set.{did_you_mean(column, known)} These can: {', '.join(known)}"
            )
        if column in cells:
            raise AfdbError(f"{key}: {column} is set twice")
        cells[column] = None if value is None else str(value).strip() or None
    return cells


def _form(cells: Cells, columns: Collection[str]) -> Form:
    return Form.correction(pl.DataFrame([cells], dict.fromkeys(cells, pl.String)), columns)


def _update(commit: Commit, sheets: StudySheets, query: str, owner: str) -> pl.DataFrame:
    report = Report()
    planned = sheets.plan(commit.base, report, replace=True, skip_bad=False)
    report.stop_on_problems()
    for changes in planned:
        changes.apply(commit)
    changed = _changes(commit.base, commit.pending(), query, owner)
    report.tell_notes()
    return changed


def _changes(before: Snapshot, after: Snapshot, query: str, owner: str) -> pl.DataFrame:
    old, new = before.sql(query, [owner]), after.sql(query, [owner])
    rows = []
    for value in new:
        column = old.get_column(value.name, default=pl.Series(value.name, [None], value.dtype))
        if value.dtype == pl.String and column.dtype != pl.String:
            raise AfdbError(
                f"{column.name} holds values of type {column.dtype}, and {value.item()!r} is not one"
            )
        if column.item() != value.item():
            rows.append((column.name, column.cast(pl.String).item(), value.cast(pl.String).item()))
    return pl.DataFrame(rows, dict.fromkeys(["column", "old", "new"], pl.String), orient="row")
