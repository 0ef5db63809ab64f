"""Every speaker at the same places of the text, whether the pattern matches there or not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from afdb.alignment.places.votes import Ballot, Places, nearest
from afdb.alignment.trajectories import alignment_status, frames_by_text
from afdb.errors import AfdbError
from afdb.patterns.search import Search, matches
from afdb.progress import log
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at

PLACES = ("controls", "text")

_TIMES = ("start_s", "anchor_s", "end_s")
# A match more frames than this from every aligned frame lies in a pause or in extra speech.
_FARTHEST_FROM_PATH = 10
_SCHEMA = {
    **dict.fromkeys(["match_id", "recording_id", "speaker_id"], pl.String),
    **dict.fromkeys(_TIMES, pl.Float64),
    "text_id": pl.String,
    "place_id": pl.Int64,
    "reference_frame": pl.Int64,
    "matched": pl.Boolean,
    "used": pl.Boolean,
    "share": pl.Float64,
}


def aligned_matches(snapshot: Snapshot, search: Search, places: str) -> pl.DataFrame:
    """A row for each recording that is `wanted` or a `voter`, at each place that it read. See `read_places`.

    All controls of a text vote for its places, whatever the search's filter selects.
    """
    if places not in PLACES:
        raise AfdbError(f"places must be {' or '.join(PLACES)}, not {places!r}")
    readers = _readers(snapshot, search, need_voters=places == "controls")
    found = matches(snapshot, search.pattern, recording_ids=readers["recording_id"].to_list())
    rows = read_places(snapshot, search.pattern, readers, found, from_text=places == "text")
    rows = (
        rows.filter("used")
        .drop("used", "share")
        .join(readers["recording_id", "wanted", "voter"], "recording_id")
    )
    if readers.height and not rows["wanted"].any():
        log.warning("%s", no_place(places))
    return rows.sort("recording_id", "place_id")


def _readers(snapshot: Snapshot, search: Search, need_voters: bool) -> pl.DataFrame:
    """The aligned recordings that are `wanted`, and the controls of their texts."""
    wanted = search.scope(snapshot).condition
    has_tiers = replace(search, where=None, tell=lambda note: None).scope(snapshot).has_tiers
    rows = snapshot.sql(
        f"""SELECT recording_id, speaker_id, text_id, role IS NOT DISTINCT FROM 'control' AS voter,
            recording_id IN (SELECT recording_id FROM cohort WHERE {wanted}) AS wanted
        FROM cohort WHERE {has_tiers} ORDER BY recording_id"""
    )
    rows = rows.filter(pl.col("wanted") | pl.col("voter") & pl.col("wanted").any().over("text_id"))
    rows = rows.hstack(alignment_status(snapshot, rows["recording_id"].to_list())[["aligned", "reason"]])
    if need_voters:
        votes = pl.col("voter") & pl.col("aligned")
        if rows["aligned"].any() and not rows.select(votes.any()).item():
            raise AfdbError(
                "Aligned places come from the controls, and no control read the text. Give speakers the "
                "role control, or take the places from the text with --places text."
            )
        others = pl.col("speaker_id").filter(votes).n_unique().over("text_id") - votes
        lacking = pl.when(others == 0).then(pl.lit("no other control read the text"))
        rows = rows.with_columns(pl.col("reason").fill_null(lacking))
    for reason, ids in (
        rows.filter("wanted")
        .drop_nulls("reason")
        .group_by("reason")
        .agg("recording_id")
        .sort("reason")
        .rows()
    ):
        log.warning("Recordings left out (%s): %d, such as %s", reason, len(ids), ids[0])
    # A text's only control has no places, but still votes.
    has_places = (pl.col("wanted") & pl.col("reason").is_null()).any().over("text_id")
    return rows.filter(pl.col("aligned") & has_places)


def no_place(places: str) -> str:
    if places == "text":
        return "The pattern matches nowhere in the phones of the text that was read."
    return "The pattern has no aligned place: nowhere in the text do half of the controls match it."


def read_places(
    snapshot: Snapshot, pattern: str, readers: pl.DataFrame, found: pl.DataFrame, *, from_text: bool
) -> pl.DataFrame:
    """Aligned recordings at the places of the voters among them, or of their text.

    `readers` has `recording_id`, `speaker_id`, `text_id` and `voter`; `found` has their plain matches.
    The times are the place's, carried through the alignment, so they are found alike whether `matched` or
    not. `match_id` is that of the plain match there, if any. A row is not `used` if the place is some
    other speaker's, but not this one's. `share` is that of the other voters who match there.
    """
    rows = [pl.DataFrame(schema=_SCHEMA)]
    if readers.height:
        readers = readers.with_columns(row=pl.int_range(pl.len()).over("text_id"))
        found = found.join(readers["recording_id", "text_id", "row"], "recording_id").sort(
            "row", "anchor_s", "end_s"
        )
        texts, found_in = readers.partition_by("text_id"), found.partition_by("text_id", as_dict=True)
        for text, frames in zip(texts, frames_by_text(snapshot, texts), strict=True):
            text_matches = found_in.get((text["text_id"][0],), found.clear())
            from_phones = _from_phones(snapshot, text["text_id"][0], pattern) if from_text else None
            rows.append(_text_rows(text, text_matches, frames, from_phones))
    return pl.concat(rows)


def _text_rows(
    readers: pl.DataFrame, found: pl.DataFrame, frames: np.ndarray, from_phones: Places | None
) -> pl.DataFrame:
    bounds = np.searchsorted(found["row"].to_numpy(), np.arange(readers.height + 1))
    times = frame_at(found.select(_TIMES).to_numpy())
    located = [_on_axis(times[bounds[row] : bounds[row + 1]], frames[row]) for row in range(readers.height)]
    places = (
        [from_phones] * readers.height
        if from_phones
        else _voted(readers, [spans for spans, _ in located], frames)
    )
    numbered = np.any([candidates.used for candidates in places], axis=0)
    pieces = []
    for row, (candidates, (spans, indices)) in enumerate(zip(places, located, strict=True)):
        place = np.flatnonzero(numbered & (frames[row, candidates.spans[:, 1]] >= 0))
        anchors, times = candidates.spans[place, 1], _in_recording(candidates.spans[place], frames[row])
        match = np.append(indices + bounds[row], -1)[nearest(spans[:, 1], anchors)]
        pieces.append(
            np.column_stack([np.full(len(place), row), place, anchors, match, candidates.used[place], times])
        )
    row, place, reference_frame, match, used, *time_frames = np.concatenate(pieces).T
    columns = {
        "match_id": found["match_id"].gather(pl.Series(match).replace(-1, None)),
        **readers.select("recording_id", "speaker_id", "text_id")[row].to_dict(),
        **dict(zip(_TIMES, map(seconds_at, time_frames), strict=True)),
        "place_id": np.cumsum(numbered)[place],
        "reference_frame": reference_frame,
        "matched": match >= 0,
        "used": used > 0,
        "share": np.array([candidates.share for candidates in places])[row, place],
    }
    return pl.DataFrame({name: columns[name] for name in _SCHEMA}, _SCHEMA)


def _from_phones(snapshot: Snapshot, text_id: str, pattern: str) -> Places:
    from afdb.alignment.places.from_text import text_places

    spans = text_places(snapshot, text_id, pattern)
    return Places(spans, np.ones(len(spans)))


def _voted(readers: pl.DataFrame, spans: Sequence[np.ndarray], frames: np.ndarray) -> list[Places]:
    voters, speakers = np.flatnonzero(readers["voter"].to_numpy()), readers["speaker_id"].to_numpy()
    ballot = Ballot([spans[row] for row in voters.tolist()], frames[voters] >= 0, speakers[voters])
    return [ballot.places(without=speaker_id) for speaker_id in speakers]


def _on_axis(matches: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matches' frames as reference frames, with their indices. Those outside the text are dropped."""
    read = np.flatnonzero(frames >= 0)
    if not len(read):
        return matches[:0], np.empty(0, dtype=np.int64)
    read_frames = frames[read]
    # A frame that stands at several reference frames takes the middle one.
    first = np.minimum(np.searchsorted(read_frames, matches), len(read_frames) - 1)
    middle = (first + np.maximum(np.searchsorted(read_frames, matches, side="right") - 1, first)) // 2
    anchors = matches[:, 1]
    distance = np.minimum(
        abs(read_frames[first[:, 1]] - anchors), abs(read_frames[np.maximum(first[:, 1] - 1, 0)] - anchors)
    )
    inside = np.flatnonzero(distance <= _FARTHEST_FROM_PATH)
    return read[middle[inside]], inside


def _in_recording(spans: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Spans on the axis as a recording's frames. An unread start or end moves to the nearest read frame."""
    read = np.flatnonzero(frames >= 0)
    first = read[np.searchsorted(read, spans[:, 0])]
    last = read[np.searchsorted(read, np.maximum(spans[:, 2] - 1, spans[:, 1]), side="right") - 1]
    return np.column_stack([frames[first], frames[spans[:, 1]], frames[last] + 1])
