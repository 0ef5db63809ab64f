"""Correcting a speaker's or a recording's data, as a sheet of one row that wins over the corpus."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import polars as pl

from afdb.erasure.remove import check_recordings
from afdb.errors import AfdbError, did_you_mean
from afdb.ingest.sheets.headers import (
    RECORDING_COLUMNS,
    SPEAKER_COLUMNS,
    STAGE_COLUMNS,
    Aliases,
    recognise,
    snake_case,
)
from afdb.ingest.tables.recordings import DESCRIBED, computed_columns, update_recordings
from afdb.ingest.tables.speakers import columns_of, update_speakers
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

Cells = dict[str, str | None]

_SPEAKER = "FROM speakers LEFT JOIN tumours USING (speaker_id) WHERE speaker_id = ?"
_RECORDING = "FROM recordings WHERE recording_id = ?"


def correct_speaker(store: Store, speaker_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
    with store.commit() as commit:
        old = commit.base.sql(_SPEAKER, [speaker_id])
        if old.is_empty():
            nearest = did_you_mean(speaker_id, commit.base.table("speakers")["speaker_id"])
            raise AfdbError(f"{store.root}: there is no speaker {speaker_id}.{nearest}")
        cells = _cells(values, SPEAKER_COLUMNS, columns_of(commit.base, "speakers"), "speaker_id")
        cells = _implied_t_cells(cells, old.row(0, named=True)) | cells
        return _update(commit, update_speakers, {"speaker_id": speaker_id, **cells}, _SPEAKER)


def correct_recording(store: Store, recording_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
    with store.commit() as commit:
        check_recordings(commit.base, [recording_id])
        stored = set(columns_of(commit.base, "recordings")) - set(computed_columns())
        cells = _cells(values, {name: RECORDING_COLUMNS[name] for name in DESCRIBED}, stored, "recording_id")
        return _update(commit, update_recordings, {"recording_id": recording_id, **cells}, _RECORDING)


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


def _implied_t_cells(cells: Cells, old: Mapping[str, Any]) -> Cells:
    """What else the row must say for t_stage to stay the pT, or without one the cT."""
    if not (basis := old["t_basis"]):
        return {}
    if "t_stage" in cells:
        return {f"{basis}_t": None}  # It was read from the cell that is being corrected.
    corrected = {name.partition("_")[0] for name in cells if name in STAGE_COLUMNS}
    if "pathological" in corrected or basis in corrected:
        return {"t_stage": None} | ({} if "clinical" in corrected else {"clinical_t": old["clinical_t"]})
    return {"pathological_t": old["t_stage"]} if "clinical" in corrected else {}


def _update(
    commit: Commit, update: Callable[[Commit, pl.DataFrame], object], cells: Cells, query: str
) -> pl.DataFrame:
    update(commit, pl.DataFrame([cells], dict.fromkeys(cells, pl.String)))
    return _changes(commit.base, commit.pending(), query, next(iter(cells.values())))


def _changes(before: Snapshot, after: Snapshot, query: str, owner: str | None) -> pl.DataFrame:
    old, new = before.sql(query, [owner]), after.sql(query, [owner])
    rows = []
    for column in old:
        value = new[column.name]
        if value.dtype == pl.String and column.dtype != pl.String:
            raise AfdbError(
                f"{column.name} holds values of type {column.dtype}, and {value.item()!r} is not one"
            )
        if column.item() != value.item():
            rows.append((column.name, column.cast(pl.String).item(), value.cast(pl.String).item()))
    return pl.DataFrame(rows, dict.fromkeys(["column", "old", "new"], pl.String), orient="row")
