"""Every speaker at the same places of the text, whether the pattern matches there or not."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from afdb.alignment.trajectories import aligned_frames, alignment_status
from afdb.alignment.votes import Ballot, Places, nearest
from afdb.errors import AfdbError
from afdb.patterns.search import matches
from afdb.progress import log
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition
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
}


def aligned_matches(
    snapshot: Snapshot, pattern: str, *, where: str | None = None, places: str = "controls"
) -> pl.DataFrame:
    """A row for each selected recording at each place that it read. See `read_places`.

    All controls of a text vote for its places, whatever `where` selects.
    """
    if places not in PLACES:
        raise AfdbError(f"places must be {' or '.join(PLACES)}, not {places!r}")
    rows = snapshot.sql(
        f"""SELECT recording_id, speaker_id, text_id, role IS NOT DISTINCT FROM 'control' AS voter,
            coalesce({checked_condition(where)}, false)::BOOLEAN AS wanted
        FROM cohort ORDER BY recording_id"""
    )
    rows = rows.filter(pl.col("wanted") | pl.col("voter") & pl.col("wanted").any().over("text_id"))
    rows = rows.hstack(alignment_status(snapshot, rows["recording_id"].to_list())[["aligned", "reason"]])
    if places == "controls":
        has_voters = (pl.col("voter") & pl.col("aligned")).any().over("text_id")
        if rows["aligned"].any() and not rows.select(has_voters.any()).item():
            raise AfdbError(
                "Aligned places come from the controls, and no control read the text. Give speakers the "
                "role control, or take the places from the text with --places text."
            )
        rows = rows.with_columns(
            pl.col("reason").fill_null(pl.when(~has_voters).then(pl.lit("no control read its text")))
        )
    for (reason,), left_out in (
        rows.filter("wanted").drop_nulls("reason").group_by("reason", maintain_order=True)
    ):
        log.warning(
            "%d recordings are left out (%s), such as %s",
            left_out.height,
            reason,
            left_out["recording_id"][0],
        )
    rows = rows.filter(pl.col("reason").is_null())
    found = matches(snapshot, pattern, recording_ids=rows["recording_id"].to_list())
    texts = [
        read_places(snapshot, pattern, text, found, from_text=places == "text")
        for text in rows.partition_by("text_id")
    ]
    result = pl.concat([pl.DataFrame(schema=_SCHEMA), *texts]).join(
        rows.filter("wanted"), "recording_id", "semi"
    )
    if rows.height and result.is_empty():
        log.warning("%s", no_place(places))
    return result.sort("recording_id", "place_id")


def no_place(places: str) -> str:
    if places == "text":
        return "The pattern matches nowhere in the phones of the text that was read."
    return "The pattern has no aligned place: nowhere in the text do half of the controls match it."


def read_places(
    snapshot: Snapshot, pattern: str, readers: pl.DataFrame, found: pl.DataFrame, *, from_text: bool
) -> pl.DataFrame:
    """The aligned recordings of one text at the places of the voters among them, or of the text.

    `readers` has `recording_id`, `speaker_id`, `text_id` and `voter`; `found` has their plain matches.
    The times are the place's, carried through the alignment, so they are found alike whether `matched` or
    not. `match_id` is that of the plain match there, if any.
    """
    text_id = readers["text_id"][0]
    frames = aligned_frames(snapshot, text_id, readers["recording_id"].to_list())
    found = found.join(readers.with_row_index("row")[["recording_id", "row"]], "recording_id").sort(
        "row", "anchor_s", "end_s"
    )
    bounds = np.searchsorted(found["row"].to_numpy(), np.arange(readers.height + 1))
    times = frame_at(found.select(_TIMES).to_numpy())
    located = [_on_axis(times[bounds[row] : bounds[row + 1]], frames[row]) for row in range(readers.height)]
    places_of = _places(snapshot, pattern, readers, [spans for spans, _ in located], frames, from_text)
    numbered = np.zeros(len(places_of(None).used), dtype=bool)
    pieces = []
    for row, (speaker_id, (spans, indices)) in enumerate(zip(readers["speaker_id"], located, strict=True)):
        places = places_of(speaker_id)
        numbered |= places.used
        place = np.flatnonzero(places.used & (frames[row, places.spans[:, 1]] >= 0))
        match = np.append(indices + bounds[row], -1)[nearest(spans[:, 1], places.spans[place, 1])]
        own = _in_own_time(places.spans[place], frames[row])
        pieces.append(np.column_stack([np.full(len(place), row), place, places.spans[place, 1], match, own]))
    row, place, reference_frame, match, *own_frames = np.concatenate(pieces).T
    columns = {
        "match_id": found["match_id"].gather(pl.Series(match).replace(-1, None)),
        **readers.select("recording_id", "speaker_id", "text_id")[row].to_dict(),
        **dict(zip(_TIMES, map(seconds_at, own_frames), strict=True)),
        "place_id": np.cumsum(numbered)[place],
        "reference_frame": reference_frame,
        "matched": match >= 0,
    }
    return pl.DataFrame({name: columns[name] for name in _SCHEMA}, _SCHEMA)


def _places(
    snapshot: Snapshot,
    pattern: str,
    readers: pl.DataFrame,
    spans: Sequence[np.ndarray],
    frames: np.ndarray,
    from_text: bool,
) -> Callable[[str | None], Places]:
    """A function from a speaker to their places."""
    if from_text:
        from afdb.alignment.canonical import text_places

        canonical = text_places(snapshot, readers["text_id"][0], pattern)
        return lambda _: Places(canonical, np.ones(len(canonical), dtype=bool))
    voters = np.flatnonzero(readers["voter"].to_numpy())
    return Ballot(
        [spans[row] for row in voters], frames[voters] >= 0, readers["speaker_id"].to_numpy()[voters]
    ).places


def _on_axis(matches: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matches' frames as reference frames, with their indices. Those outside the text are dropped."""
    read = np.flatnonzero(frames >= 0)
    if not len(read):
        return matches[:0], np.empty(0, dtype=np.int64)
    own = frames[read]
    # A frame that stands at several reference frames takes the middle one.
    first = np.minimum(np.searchsorted(own, matches), len(own) - 1)
    middle = (first + np.maximum(np.searchsorted(own, matches, side="right") - 1, first)) // 2
    anchors = matches[:, 1]
    distance = np.minimum(abs(own[first[:, 1]] - anchors), abs(own[np.maximum(first[:, 1] - 1, 0)] - anchors))
    inside = np.flatnonzero(distance <= _FARTHEST_FROM_PATH)
    return read[middle[inside]], inside


def _in_own_time(spans: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Spans on the axis as a recording's frames. An unread start or end moves to the nearest read frame."""
    read = np.flatnonzero(frames >= 0)
    first = read[np.searchsorted(read, spans[:, 0])]
    last = read[np.searchsorted(read, np.maximum(spans[:, 2] - 1, spans[:, 1]), side="right") - 1]
    return np.column_stack([frames[first], frames[spans[:, 1]], frames[last] + 1])
