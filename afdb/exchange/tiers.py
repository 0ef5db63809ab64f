"""The tiers that go into exported TextGrids: the corpus's own, and two for a pattern's matches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.formats.tiers.segments import numbered
from afdb.formats.tiers.textgrid import Mark
from afdb.recordings.tiers import tier_key
from afdb.store.snapshot import Snapshot

Tiers = dict[str, list[Mark]]
Row = dict[str, Any]

# Tiers are read for about this much speech at once.
_BATCH_S = 20_000
# What afdb has set aside goes out as the tier by which a user corrects it.
_MARKS = """(
    SELECT recording_id, tier, start_s, end_s, label FROM tiers
    UNION ALL SELECT recording_id, 'set_aside', start_s, end_s, kind FROM set_aside WHERE source = 'model')"""


def with_tiers(
    snapshot: Snapshot, recordings: pl.DataFrame, names: Sequence[str]
) -> Iterator[tuple[Row, Tiers]]:
    """Each recording with the named tiers, or all. The user's tier wins over the model's."""
    known = snapshot.sql(f"SELECT DISTINCT tier FROM {_MARKS} ORDER BY 1")["tier"].to_list()
    for name in names:
        if name not in known:
            raise AfdbError(
                f"No tier is named {name}.{did_you_mean(name, known)} There are: {', '.join(known) or 'none'}"
            )
    order = list(dict.fromkeys(names or sorted(known, key=_words_and_phones_first)))
    for _, batch in recordings.group_by(
        pl.col("duration_s").cum_sum().alias("#") // _BATCH_S, maintain_order=True
    ):
        segments = snapshot.sql(
            f"FROM {_MARKS} SEMI JOIN ids USING (recording_id)",
            ids=batch.select("recording_id"),
        )
        marks: dict[str, Tiers] = {}
        for recording_id, tier, start, end, label in segments.filter(pl.col("tier").is_in(order)).iter_rows():
            marks.setdefault(recording_id, {}).setdefault(tier, []).append((start, end, label))
        for recording in batch.iter_rows(named=True):
            own = marks.get(recording["recording_id"], {})
            yield recording, {name: sorted(own[name]) for name in order if name in own}


def _words_and_phones_first(name: str) -> tuple[bool, bool]:
    return tier_key(name) != "words", tier_key(name) != "phones"


def with_matches(tiers: Tiers, matches: Iterable[Mapping[str, Any]]) -> Tiers:
    """The tiers, then one of the matches and one of their anchors, labelled as in the query's table."""
    spans, anchors = [], []
    for match in matches:
        label = str(match.get("place_id", match.get("match_id", match.get("phone") or "match")))
        label += " (not matched)" * (match.get("matched") is False)
        spans.append((match["start_s"], match["end_s"], label))
        if match.get("anchor_s") is not None:
            anchors.append((match["anchor_s"], match["anchor_s"], label))
    names = numbered([*tiers, "matches", "match_points"])
    return dict(zip(names, [*tiers.values(), spans, anchors], strict=True))
