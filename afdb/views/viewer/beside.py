"""Finding the same place of the text in another speaker's recording."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from afdb.alignment.status import recording_states
from afdb.alignment.trajectories import aligned_frames, alignment_status
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.timebase import frame_at
from afdb.views.viewer.scenes import Recording, Stretch, find_recording, scene, words_in

# The most alike control may have stopped reading before this place.
_CANDIDATES = 8
# An anchor farther than this from what both have read lies in a repetition, a pause or other talk.
_NEAR_FRAMES = 15


def scenes_side_by_side(
    snapshot: Snapshot,
    recording: Recording,
    stretch: Stretch,
    features: Sequence[str],
    other_id: str | None = None,
    word: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The recording's scene, and that of `other_id` or a control; or else a remark on why there is none.

    If the stretch marks a `word`, a row of `words_in`, the other scene marks the same word.
    """
    scenes = [scene(snapshot, recording, stretch, features)]
    try:
        other_id, there = _same_place(snapshot, recording, stretch, other_id, word)
    except UnreadableFileError:
        raise
    except AfdbError as error:
        return {"scenes": scenes, "remark": f"No control beside it. {error}"}
    other = scene(snapshot, find_recording(snapshot, other_id), there, features)
    other["detail"] += ", at the same place"
    return {"scenes": [*scenes, other]}


def _same_place(
    snapshot: Snapshot,
    recording: Recording,
    stretch: Stretch,
    other_id: str | None,
    word: dict[str, Any] | None,
) -> tuple[str, Stretch]:
    if recording["text_id"] is None:
        raise AfdbError("This recording has no text_id, so it cannot be aligned to another.")
    controls = [other_id] if other_id else _alike_controls(snapshot, recording)
    if recording["recording_id"] not in _aligned(snapshot):
        [reason] = alignment_status(snapshot, [recording["recording_id"]])["reason"]
        raise AfdbError(f"This recording is not aligned: {reason}.")
    if not (others := [each for each in controls if each in _aligned(snapshot)][:_CANDIDATES]):
        raise AfdbError("No control who read this text is aligned. Run `afdb align`.")
    ids = [recording["recording_id"], *others]
    own, *theirs = aligned_frames(snapshot.about(ids), recording["text_id"], ids)
    for candidate, frames in zip(others, theirs, strict=True):
        there = word and _same_word(stretch, word, words_in(snapshot, candidate), own, frames)
        if there := there or _carried(stretch, own, frames):
            return candidate, there
    raise AfdbError("This stretch lies outside what both read of the text.")


@lru_cache(maxsize=1)
def _aligned(snapshot: Snapshot) -> set[str]:
    return set(recording_states(snapshot).filter("aligned", ~pl.col("stale"))["recording_id"])


def _alike_controls(snapshot: Snapshot, recording: Recording) -> list[str]:
    """Other controls who read the text: those of the same sex first, then by nearness in age."""
    rows = snapshot.sql(
        """SELECT recording_id FROM cohort
        WHERE role = 'control' AND text_id = $text_id AND speaker_id <> $speaker_id
        ORDER BY sex IS DISTINCT FROM $sex::VARCHAR, abs(age - $age::DOUBLE), recording_id""",
        {name: recording[name] for name in ("text_id", "speaker_id", "sex", "age")},
    )
    if rows.is_empty():
        raise AfdbError("No other speaker with the role control read this text.")
    return rows["recording_id"].to_list()


def _same_word(
    stretch: Stretch, word: dict[str, Any], words: pl.DataFrame, own: np.ndarray, theirs: np.ndarray
) -> Stretch | None:
    """Round the other recording's interval for the word. If it is said twice, the alignment decides."""
    same = words.filter(
        pl.col("label").str.to_lowercase() == word["label"].lower(),
        (pl.col("position") == pl.lit(word["position"], pl.Int32)).fill_null(True),
    )
    shared = (own >= 0) & (theirs >= 0)
    if same.is_empty() or not shared.any():
        return None
    start = frame_at(word["start_s"])
    spans = frame_at(same["start_s", "end_s"].to_numpy())
    expected = np.interp(start, own[shared], theirs[shared])
    first, end = spans[np.abs(spans[:, 0] - expected).argmin()].tolist()
    return stretch.moved(first - start, (first, first, end))


def _carried(stretch: Stretch, own: np.ndarray, theirs: np.ndarray) -> Stretch | None:
    """`own` and `theirs` hold each recording's frame at each place of the text, or -1."""
    shared = (own >= max(stretch.first, 0)) & (own < stretch.end) & (theirs >= 0)
    own, theirs = own[shared], theirs[shared]
    if not len(own):
        return None
    if stretch.match is None:
        return stretch.moved(int(np.median(theirs - own)))
    distances = np.abs(own - np.array(stretch.match)[:, None])
    if distances[1].min() > _NEAR_FRAMES:
        return None
    start, anchor, end = (int(np.median(theirs[row == row.min()])) for row in distances)
    return stretch.moved(anchor - stretch.match[1], (start, anchor, end))
