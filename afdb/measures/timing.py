"""Rate and pauses, from the times of phones."""

import polars as pl

from afdb.measures.kinds import Computed, Kind
from afdb.recordings.phones import phone_tier, without_phones
from afdb.store.snapshot import Snapshot

SHORTEST_PAUSE_S = 0.15


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    phones = phone_tier(snapshot, recordings)
    rows = timing(phones, "recording_id")
    unread = dict.fromkeys(without_phones(phones, rows), "no label of its phone tier is a known phone")
    return Computed({"timing_measures": [rows]}, without_phones(recordings, phones) | unread)


def timing(phones: pl.DataFrame, key: str) -> pl.DataFrame:
    """The columns of `timing_measures` for each value of `key`, from `described` phones in order.

    Nobody knows how many syllables `spn` or another unknown label hides, so the rates leave out its time.
    """
    known, length = pl.col("manner").is_not_null(), pl.col("end_s") - pl.col("start_s")
    gap = pl.col("start_s") - pl.col("end_s").shift()
    pause = gap.filter(gap.round(6) >= SHORTEST_PAUSE_S)
    totals = phones.group_by(key, maintain_order=True).agg(
        phones=known.sum(),
        syllables=pl.col("syllabic").sum(),
        span_s=pl.col("end_s").max() - pl.col("start_s").min(),
        pauses=pause.len(),
        pause_s=pause.sum(),
        mean_pause_s=pause.mean(),
        mean_vowel_s=length.filter(pl.col("manner") == "vowel").mean(),
        unknown_s=length.filter(~known).sum(),
    )
    counted_s = pl.col("span_s") - pl.col("unknown_s")
    return totals.filter(pl.col("phones") > 0).select(
        pl.exclude("unknown_s"),
        speaking_rate=pl.col("syllables") / counted_s,
        articulation_rate=pl.col("syllables") / (counted_s - pl.col("pause_s")),
    )
