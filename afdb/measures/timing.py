"""Rate and pauses, from the times of phones."""

import polars as pl

from afdb.acoustics.pauses import SHORTEST_PAUSE_S
from afdb.measures.kinds import Computed, Kind
from afdb.recordings.phones import all_phones, without_phones
from afdb.recordings.speech import set_aside
from afdb.store.snapshot import Snapshot


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    # A phone that is partly set aside is neither a pause nor a known sound.
    phones = in_speakers_time(snapshot, all_phones(snapshot, recordings)).with_columns(
        manner=pl.when("counts").then("manner"), syllabic=pl.col("syllabic") & pl.col("counts")
    )
    rows = timing(phones, "recording_id")
    unread = dict.fromkeys(without_phones(phones, rows), "no label of its phone tier is a known phone")
    return Computed({"timing_measures": [rows]}, without_phones(recordings, phones) | unread)


def in_speakers_time(snapshot: Snapshot, phones: pl.DataFrame) -> pl.DataFrame:
    """The phones with their times on a clock that stands still in what is set aside."""
    times, first = phones["start_s", "end_s"].to_numpy(writable=True), 0
    asides = set_aside(snapshot, phones["recording_id"].unique())
    for count, recording_id in phones["recording_id"].rle().struct.unnest().rows():
        if aside := asides[recording_id]:
            times[first : first + count] -= aside.seconds_before(times[first : first + count])
        first += count
    return phones.with_columns(start_s=times[:, 0], end_s=times[:, 1])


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
