"""The words tier, which labels matches and lets the user move through a recording."""

import polars as pl

from afdb.patterns.language.names import tier_key
from afdb.store.snapshot import Snapshot
from afdb.store.sql import literal
from afdb.timebase import frame_at


def words_in(snapshot: Snapshot, recording_ids: list[str]) -> pl.DataFrame:
    """Rows of `recording_id, start_s, end_s, label`. A user's tier comes before the model's."""
    rows = snapshot.sql(f"""
        SELECT recording_id, start_s, end_s, label, tier FROM segments
        WHERE recording_id IN ({", ".join(map(literal, recording_ids))}) AND label <> ''
        QUALIFY source = max(source) OVER (PARTITION BY recording_id, tier)
        ORDER BY source DESC, tier, start_s""")
    names = [name for name in rows["tier"].unique() if tier_key(name) == "words"]
    tier = pl.col("tier")
    return rows.filter(tier.is_in(names)).filter(tier == tier.first().over("recording_id")).drop("tier")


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
