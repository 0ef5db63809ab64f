"""Rate and pauses, from the times of phones."""

import polars as pl

from afdb.measures.kinds import Computed, Kind
from afdb.recordings.phones import phone_tier, without_phones
from afdb.store.snapshot import Snapshot

SHORTEST_PAUSE_S = 0.15


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    phones = phone_tier(snapshot, recordings)
    return Computed({"timing_measures": [timing(phones, "recording_id")]}, without_phones(recordings, phones))


def timing(phones: pl.DataFrame, key: str) -> pl.DataFrame:
    """The columns of `timing_measures` for each value of `key`, from `described` phones in order."""
    gap = pl.col("start_s") - pl.col("end_s").shift()
    pause = gap.filter(gap.round(6) >= SHORTEST_PAUSE_S)
    totals = phones.group_by(key, maintain_order=True).agg(
        phones=pl.len(),
        syllables=pl.col("syllabic").sum(),
        span_s=pl.col("end_s").max() - pl.col("start_s").min(),
        pauses=pause.len(),
        pause_s=pause.sum(),
        mean_pause_s=pause.mean(),
        mean_vowel_s=(pl.col("end_s") - pl.col("start_s")).filter(pl.col("manner") == "vowel").mean(),
    )
    return totals.with_columns(
        speaking_rate=pl.col("syllables") / pl.col("span_s"),
        articulation_rate=pl.col("syllables") / (pl.col("span_s") - pl.col("pause_s")),
    )
