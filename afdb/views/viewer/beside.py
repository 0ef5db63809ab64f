"""Finding the same place of the text in another speaker's recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from afdb.alignment.trajectories import aligned_frames, alignment_status
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.views.viewer.scenes import Recording, Stretch, find_recording, scene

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
) -> dict[str, Any]:
    """The recording's scene, and that of `other_id` or a control; or else a remark on why there is none."""
    scenes = [scene(snapshot, recording, stretch, features)]
    try:
        other_id, there = _same_place(snapshot, recording, stretch, other_id)
    except UnreadableFileError:
        raise
    except AfdbError as error:
        return {"scenes": scenes, "remark": f"No control beside it. {error}"}
    other = scene(snapshot, find_recording(snapshot, other_id), there, features)
    other["detail"] = ", ".join(filter(None, [other["detail"], "at the same place"]))
    return {"scenes": [*scenes, other]}


def _same_place(
    snapshot: Snapshot, recording: Recording, stretch: Stretch, other_id: str | None
) -> tuple[str, Stretch]:
    if recording["text_id"] is None:
        raise AfdbError("This recording has no text_id, so it cannot be aligned to another.")
    others = [other_id] if other_id else _alike_controls(snapshot, recording)
    ids = [recording["recording_id"], *others]
    status = alignment_status(snapshot, ids).filter(recording_id=ids[0]).row(0, named=True)
    if not status["aligned"]:
        raise AfdbError(f"This recording is not aligned: {status['reason']}.")
    own, *theirs = aligned_frames(snapshot, recording["text_id"], ids)
    for candidate, frames in zip(others, theirs, strict=True):
        if there := _carried(stretch, own, frames):
            return candidate, there
    raise AfdbError("This stretch lies outside what both read of the text.")


def _alike_controls(snapshot: Snapshot, recording: Recording) -> list[str]:
    """Other controls who read the text: those of the same sex first, then by nearness in age."""
    rows = snapshot.sql(
        f"""SELECT recording_id FROM cohort
        WHERE role = 'control' AND text_id = $text_id AND speaker_id <> $speaker_id
        ORDER BY sex IS DISTINCT FROM $sex::VARCHAR, abs(age - $age::DOUBLE), recording_id
        LIMIT {_CANDIDATES}""",
        {name: recording[name] for name in ("text_id", "speaker_id", "sex", "age")},
    )
    if rows.is_empty():
        raise AfdbError("No other speaker with the role control read this text.")
    return rows["recording_id"].to_list()


def _carried(stretch: Stretch, own: np.ndarray, theirs: np.ndarray) -> Stretch | None:
    """A stretch of the same length in the other recording, so that slowness stays visible.

    `own` and `theirs` hold each recording's frame at each place of the text, or -1.
    """
    shared = (own >= max(stretch.first, 0)) & (own < stretch.end) & (theirs >= 0)
    own, theirs = own[shared], theirs[shared]
    if not len(own):
        return None
    if stretch.match is None:
        shift = int(np.median(theirs - own))
        return Stretch(stretch.first + shift, stretch.end + shift)
    distances = np.abs(own - np.array(stretch.match)[:, None])
    if distances[1].min() > _NEAR_FRAMES:
        return None
    start, anchor, end = (int(np.median(theirs[row == row.min()])) for row in distances)
    shift = anchor - stretch.match[1]
    return Stretch(stretch.first + shift, stretch.end + shift, (start, anchor, end))
