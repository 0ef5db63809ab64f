"""The words tier, which labels matches and lets the user move through a recording."""

import polars as pl

from afdb.store.snapshot import Snapshot
from afdb.store.sql import literal
from afdb.timebase import frame_at


def words_in(snapshot: Snapshot, recording_ids: list[str]) -> pl.DataFrame:
    """Rows of `recording_id, start_s, end_s, label`, from the tier that counts."""
    return snapshot.about(recording_ids).sql(f"""
        SELECT recording_id, start_s, end_s, label FROM tiers
        WHERE recording_id IN ({", ".join(map(literal, recording_ids))}) AND counts_as = 'words'
        ORDER BY recording_id, start_s""")


def words_at_anchors(snapshot: Snapshot, matches: pl.DataFrame) -> list[str | None]:
    if not snapshot.row_count("segments"):
        return [None] * matches.height
    words = words_in(snapshot, matches["recording_id"].unique().to_list())
    first, end = (frame_at(words[name].to_numpy()) for name in ("start_s", "end_s"))
    words = words.with_columns(first=first, end=end)
    anchors = matches.select("recording_id", frame=frame_at(matches["anchor_s"].to_numpy())).with_row_index()
    inside = anchors.join(words, "recording_id").filter(
        pl.col("frame").is_between("first", "end", closed="left")
    )
    labels = dict(inside.select("index", "label").iter_rows())
    return [labels.get(index) for index in range(matches.height)]
