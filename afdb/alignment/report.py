"""What `align` tells its user."""

from collections.abc import Iterator

import polars as pl

from afdb.alignment.assessment import ANOTHER_TEXT
from afdb.errors import some
from afdb.store.snapshot import Snapshot

# A reference of fewer readings keeps much of their peculiarities.
_FEW_SOURCES = 8
_WORTH_REBUILDING = f"""
    SELECT text_id FROM alignment_quality JOIN reference_axes USING (text_id) GROUP BY text_id, source_count
    HAVING (source_count < {_FEW_SOURCES} AND count_if(aligned) >= greatest(2 * source_count, 3)
            AND any_value(frame_count) < 40000)
        OR count_if(beyond_s >= 2) >= greatest(3, count(*) / 4)
        OR count_if(reason = '{ANOTHER_TEXT}') > count_if(aligned)
    ORDER BY text_id"""


def quality_table(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.sql(
        """SELECT recording_id, text_id, aligned, coverage, quality, glitches, extra_s, words, reason
        FROM alignment_quality ORDER BY text_id, recording_id"""
    )


def notes(snapshot: Snapshot) -> Iterator[str]:
    """What needs the user's attention, each with what to do about it."""
    for query, note in (
        (
            "SELECT recording_id FROM recordings WHERE text_id IS NULL",
            "Not aligned, for want of a text_id: {}.",
        ),
        (
            f"SELECT recording_id FROM alignment_quality WHERE reason = '{ANOTHER_TEXT}'",
            "Left out as another text: {}. Correct the text_id or, if it is right, add anchors.",
        ),
        (
            f"SELECT recording_id FROM alignment_quality WHERE reason <> '{ANOTHER_TEXT}'",
            "Left out for having no speech: {}.",
        ),
        (
            "SELECT recording_id FROM alignment_quality WHERE glitches > 0",
            "Glitches remain in {}. `afdb plot --path` shows them, and anchors mend them.",
        ),
        (
            _WORTH_REBUILDING,
            "`afdb align --rebuild` is worth it for the text {}: today's recordings give a better reference. "
            "Stored runs keep the old one.",
        ),
    ):
        names = snapshot.sql(query).to_series().sort()
        if len(names):
            yield note.format(some(names))
