"""Removing recordings. The snapshots that runs keep still hold them: only `forget` rewrites history."""

from collections.abc import Iterable
from dataclasses import dataclass

from afdb.ingest.tables.recordings import check_recordings
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store


@dataclass(frozen=True)
class Removal:
    """`references` lists the texts whose reference was built from these recordings. Their time axes stay."""

    recordings: list[str]
    ratings: int
    references: list[str]


def preview(snapshot: Snapshot, recording_ids: Iterable[str]) -> Removal:
    wanted = list(dict.fromkeys(recording_ids))
    check_recordings(snapshot, wanted)
    ids = id_table("recording_id", wanted)
    ratings = snapshot.sql("SELECT count(*) FROM ratings SEMI JOIN ids USING (recording_id)", ids=ids)
    texts = snapshot.stored.sql(
        "SELECT text_id FROM reference_sources SEMI JOIN ids USING (recording_id)", ids=ids
    )
    return Removal(wanted, ratings.item(), sorted(set(texts["text_id"])))


def remove(store: Store, recording_ids: Iterable[str]) -> Removal:
    with store.commit() as commit:
        removal = preview(commit.base, recording_ids)
        commit.delete_everywhere("recording_id", removal.recordings)
    return removal
