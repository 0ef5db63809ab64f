"""Each phone's duration, closure, and Praat's values at its middle."""

import polars as pl

from afdb.acoustics.closure import closure_duration
from afdb.acoustics.spectrum import resample
from afdb.measures.kinds import Computed, Kind
from afdb.recordings.phones import phone_tier, without_phones
from afdb.recordings.stored import stored_audio
from afdb.store.snapshot import Snapshot
from afdb.timebase import FRAMES_PER_SECOND, seconds_at
from afdb.workers import parallel_map

# Any silence before a plosive hides where its closure starts.
_LEAST_SILENCE_S = 0.005


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    start, end = pl.col("start_s"), pl.col("end_s")
    phones = phone_tier(snapshot, recordings).with_columns(
        duration_s=end - start,
        after_pause=(start - end.shift().over("recording_id") > _LEAST_SILENCE_S).fill_null(True),
        frame=((start + end) / 2 * FRAMES_PER_SECOND).round(6).floor().cast(pl.Int32),
    )
    phones = phones.with_columns(mid_s=seconds_at(pl.col("frame") + 0.5)).with_row_index("row")
    rows = snapshot.sql(
        """SELECT * EXCLUDE (row, alphabet, position, syllabic, frame, jitter, shimmer)
        FROM described LEFT JOIN closures USING (row) LEFT JOIN (
            FROM acoustic_frames WHERE recording_id BETWEEN ? AND ?
        ) USING (recording_id, frame) ORDER BY row""",
        [recordings["recording_id"].min(), recordings["recording_id"].max()],
        described=phones,
        closures=_closures(snapshot, phones.join(recordings["recording_id", "audio_file"], "recording_id")),
    )
    return Computed({"phone_measures": [rows]}, without_phones(recordings, phones))


def _closures(snapshot: Snapshot, phones: pl.DataFrame) -> pl.DataFrame:
    stops = phones.drop_nulls("audio_file").filter(pl.col("manner") == "stop", ~pl.col("after_pause"))

    def closures(own: pl.DataFrame) -> list[tuple[int, float | None]]:
        samples = resample(*stored_audio(snapshot.root, own["audio_file"][0]))
        return [
            (row, closure_duration(samples, *span)) for row, *span in own["row", "start_s", "end_s"].rows()
        ]

    found = parallel_map(closures, stops.partition_by("recording_id"), description="Closures")
    rows = [row for own in found for row in own]
    return pl.DataFrame(rows, {"row": pl.UInt32, "closure_s": pl.Float64}, orient="row")
