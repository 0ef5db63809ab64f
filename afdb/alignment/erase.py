"""Removing references and alignments."""

from collections.abc import Iterable

import polars as pl

from afdb.recordings.set_aside import TALK
from afdb.store.commit import Commit
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot

_REFERENCE_TABLES = ("reference_axes", "reference_frames", "reference_sources")
_PATH_TABLES = ("alignment_quality", "alignment_stretches", "alignments")


def references_built_from(snapshot: Snapshot, recording_ids: Iterable[str]) -> list[str]:
    """The texts whose references may hold these recordings' speakers.

    That includes a reference that has lost track of a source, since that recording was replaced or removed.
    """
    return snapshot.sql(
        """SELECT text_id FROM reference_axes LEFT JOIN reference_sources USING (text_id)
        GROUP BY text_id, source_count
        HAVING count(recording_id) < source_count OR bool_or(recording_id IN (FROM erased))
        ORDER BY text_id""",
        erased=id_table("recording_id", recording_ids),
    )["text_id"].to_list()


def drop_references(commit: Commit, recording_ids: Iterable[str]) -> list[str]:
    """Remove the references built from these recordings, with all alignments to them; return their texts."""
    text_ids = references_built_from(commit.base, recording_ids)
    drop_texts(commit, text_ids)
    return text_ids


def drop_texts(commit: Commit, text_ids: Iterable[str], recording_ids: Iterable[str] = ()) -> None:
    """Remove these texts' references, and all that `align` made for their recordings and the named ones."""
    texts = id_table("text_id", text_ids)
    recordings = commit.base.sql(
        """SELECT recording_id FROM alignment_quality
        WHERE text_id IN (FROM dropped) OR recording_id IN (FROM named)""",
        dropped=texts,
        named=id_table("recording_id", recording_ids),
    )
    for table in _REFERENCE_TABLES:
        commit.delete(table, texts)
    for table in _PATH_TABLES:
        commit.delete(table, recordings)
    commit.delete("intrusions", recordings.with_columns(kind=pl.lit(TALK)))
    tiers = pl.DataFrame({"source": "model", "tier": ["words", "phones"]})
    commit.delete("segments", recordings.join(tiers, how="cross"))
