"""Which recordings are aligned, and which alignments no longer fit their inputs."""

from collections.abc import Sequence

import polars as pl

from afdb.errors import AfdbError
from afdb.recordings.set_aside import USER_MARKS
from afdb.recordings.tasks import READING
from afdb.store.migration import Migration
from afdb.store.registry import Entry
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot

_STALE = "aligned before a change of its text, text_id, anchors or tier set_aside"
_UNTRIED = "NOT tried AND text_id IS NOT NULL"

# Only readings are aligned.
_READINGS = f"""(
    SELECT recording_id, speaker_id, frames_hash, frame_count, speech_s, audio_file, speech_task,
        CASE WHEN speech_task = '{READING}' THEN text_id END AS text_id
    FROM cohort)"""

_ANCHORS = f"""
    SELECT recording_id, text_id, frames_hash, frame_count, label, start_s, end_s
    FROM tiers JOIN {_READINGS} USING (recording_id)
    WHERE counts_as = 'anchors' AND trim(label) <> ''"""

# Anchors tie recordings together, so each anchored recording depends on all anchors of its text.
_STATES = f"""
    WITH marks AS ({_ANCHORS}),
    ties AS (
        SELECT text_id, md5(string_agg(
            concat_ws(' ', frames_hash, start_s, end_s, label), chr(10)
            ORDER BY frames_hash, start_s, end_s, label
        )) AS anchors
        FROM marks GROUP BY text_id
    ),
    corrections AS (
        SELECT recording_id, string_agg(concat_ws(' ', start_s, end_s, kind), ' '
            ORDER BY start_s, end_s, kind) AS corrected
        FROM ({USER_MARKS}) GROUP BY recording_id
    ),
    wanted AS (
        SELECT recording_id, speaker_id, text_id, frames_hash, frame_count, speech_s, audio_file, speech_task,
            md5(concat_ws(
                chr(10), text_id, frames_hash, language, text,
                CASE WHEN recording_id IN (SELECT recording_id FROM marks) THEN anchors END, corrected
            )) AS inputs
        FROM {_READINGS} LEFT JOIN texts USING (text_id) LEFT JOIN ties USING (text_id)
        LEFT JOIN corrections USING (recording_id)
    )
    SELECT wanted.*, done.* EXCLUDE (recording_id, text_id, inputs), done.inputs IS NOT NULL AS tried,
        tried AND done.inputs <> wanted.inputs AS stale
    FROM wanted LEFT JOIN alignment_quality done USING (recording_id)"""


def recording_states(snapshot: Snapshot) -> pl.DataFrame:
    """A row a recording, with its `inputs` today, `tried`, `stale` and the columns of `alignment_quality`."""
    return snapshot.stored.sql(f"{_STATES} ORDER BY text_id, recording_id")


def anchor_rows(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.stored.sql(f"{_ANCHORS} ORDER BY recording_id, start_s, end_s, label")


def current_states(snapshot: Snapshot, recording_ids: Sequence[str]) -> pl.DataFrame:
    """The states of recordings, in their order, or an error if one needs `afdb align`."""
    ids = id_table("recording_id", recording_ids)
    states = snapshot.stored.sql(f"FROM ({_STATES}) SEMI JOIN ids USING (recording_id)", ids=ids)
    states = ids.join(states, "recording_id", "left", maintain_order="left")
    if unknown := states.filter(pl.col("inputs").is_null())["recording_id"].to_list():
        raise AfdbError(f"There is no recording {unknown[0]}")
    _refuse(states.filter(~pl.col("tried") & pl.col("text_id").is_not_null()), "not aligned yet")
    _refuse(states.filter("stale"), _STALE)
    return states


def require_aligned(snapshot: Snapshot, tables: list[Entry], recordings: pl.DataFrame | None) -> None:
    """The rule of freshness for what `align` makes: none of it is stale, and no recording is left to align.

    Tiers and references may have gaps. So may all tables before the first `align`, as they are plainly empty.
    """
    if not snapshot.row_count("alignment_quality"):
        return
    states = snapshot.remembered(f"SELECT recording_id, stale FROM ({_STATES}) WHERE stale OR {_UNTRIED}")
    if recordings is not None:
        states = states.join(recordings, "recording_id", "semi")
    _refuse(states.filter("stale"), _STALE)
    if any(table.made_by == "align" and "text" in table.made_from for table in tables):
        _refuse(states, "not aligned yet")


def add_text_evidence(migration: Migration) -> None:
    """Format 1 did not judge texts."""
    migration.add_columns(
        "alignment_quality", wrong_text=None, text_margin=None, sureness=None, explained=None
    )


def _refuse(states: pl.DataFrame, fault: str) -> None:
    if states.height:
        others = f" (and {states.height - 1:,} more)" if states.height > 1 else ""
        raise AfdbError(
            f"Recording {states['recording_id'].min()!s}{others}: {fault}. Run `afdb align` first."
        )
