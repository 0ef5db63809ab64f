"""Features' scores round the anchors of matches."""

from collections.abc import Sequence

import polars as pl

from afdb.patterns.sql.scope import around
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier
from afdb.timebase import FRAMES_PER_SECOND, frame_at_sql


def curves(
    snapshot: Snapshot, anchors: pl.DataFrame, features: Sequence[str], *, before: int = 10, after: int = 10
) -> pl.DataFrame:
    """Each row of `anchors`, which has `recording_id` and `anchor_s`, once for each frame near its anchor.

    The new columns are `curve` (the row's number), `offset_s` and the features. Frames outside
    the recording are left out.
    """
    anchors = anchors.with_row_index("curve")
    scores = snapshot.sql(
        f"""SELECT curve, shift / {FRAMES_PER_SECOND} AS offset_s, {", ".join(map(identifier, features))}
        FROM {around("frames", anchors["recording_id"].unique().to_list())} JOIN (
            SELECT curve, recording_id, shift, {frame_at_sql("anchor_s")} + shift::INTEGER AS frame
            FROM anchors, range({-int(before)}, {int(after) + 1}) AS shifts(shift)
        ) USING (recording_id, frame)
        ORDER BY curve, shift""",
        anchors=anchors.select("curve", "recording_id", "anchor_s"),
    )
    return anchors.join(scores, "curve", maintain_order="right")
