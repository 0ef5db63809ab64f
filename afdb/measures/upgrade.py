"""Format 2 stores each of Praat's measures apart, where format 1 had them in three tables."""

import polars as pl

from afdb.measures.inputs import recordings_for
from afdb.measures.kinds import TRACKS
from afdb.store import schema
from afdb.store.migration import Migration
from afdb.timebase import FRAMES_PER_SECOND

_NOW_VIEWS = ("measures", "acoustic_frames", "phone_measures")


def split_praat_tables(migration: Migration) -> None:
    """Keep every value, so that old runs still read theirs. What has a newer method is measured again."""
    stamps = migration.table("measured")
    old = stamps.filter(kind="praat")
    if not old.height and not any(name in migration.manifest.tables for name in _NOW_VIEWS):
        return
    if migration.snapshot().row_count("measures"):
        whole = migration.table("measures").with_columns(formants_sought=5.0)
        tracks = migration.table("acoustic_frames")
        for table in (table for kind in TRACKS for table in kind.tables):
            rows = tracks if table.endswith("_frames") else whole
            migration.unsaved[table] = rows.select(schema.table(table).types.names())
    if migration.snapshot().row_count("phone_measures"):
        _split_phones(migration)
    for name in _NOW_VIEWS:
        migration.manifest.tables.pop(name, None)
        migration.manifest.revisions.pop(name, None)
    renewed = [
        old.drop("inputs")
        .join(recordings_for(migration.snapshot(), kind, old)["recording_id", "inputs"], "recording_id")
        .with_columns(kind=pl.lit(kind.name), version=1)
        for kind in TRACKS
    ]
    kept = stamps.filter(~pl.col("kind").is_in(["praat", "phones"]))
    migration.unsaved["measured"] = pl.concat([kept, *(schema.conform("measured", rows) for rows in renewed)])


def _split_phones(migration: Migration) -> None:
    phones = migration.table("phone_measures").sort("recording_id", "start_s", "end_s")
    phones = phones.with_columns(
        token=pl.int_range(1, pl.len() + 1).over("recording_id"),
        mid_frame=(pl.col("mid_s") * FRAMES_PER_SECOND).floor(),
    )
    for table in ("token_labels", "token_plosives", "token_hnr", "token_formants"):
        migration.unsaved[table] = schema.conform(table, phones).select(schema.table(table).types.names())
