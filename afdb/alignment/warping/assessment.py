"""Aligning one recording, and judging the result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from afdb.acoustics.stretches import runs_of
from afdb.alignment.warping.dtw import BOTH, EXTRA, LONGER, PAUSE, UNREAD
from afdb.alignment.warping.glitches import confident_anchors, find_glitches, repaired
from afdb.alignment.warping.other_text import is_another_text
from afdb.alignment.warping.pairwise import align_pair, coarse_path, refined
from afdb.alignment.warping.paths import Anchor, WarpPath
from afdb.alignment.warping.talk import find_talk
from afdb.alignment.warping.tracks import Track
from afdb.timebase import seconds_at

NO_SPEECH, ANOTHER_TEXT = "no speech", "another text"
LEAST_SPEECH_FRAMES = 10

_KINDS = ("read", "glitch", "extra", "unread")


class Stretch(NamedTuple):
    stretch: int
    kind: str
    start_s: float
    end_s: float
    reference_start: int
    reference_end: int
    quality: float | None
    anchor: str | None


@dataclass(frozen=True)
class Assessment:
    """`frames` has the frame at each reference frame, -1 where unread or set aside; or there is a `reason`.

    `talk` has the first frame and the end of each stretch of talk.
    """

    reason: str | None = None
    frames: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int32))
    talk: np.ndarray = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    stretches: Sequence[Stretch] = ()
    coverage: float | None = None
    quality: float | None = None
    glitches: int | None = None
    extra_s: float | None = None
    beyond_s: float | None = None


@dataclass(frozen=True)
class Reading:
    """A recording's scores, and what is known of it before it is warped.

    The masks have a value a frame. `hidden` is set aside already, `kept` counts by the user's word, and
    `talk` lies outside the text's words. A user's `anchors`, in order, vouch for the text, as words can.
    """

    scores: np.ndarray = field(repr=False)
    hidden: np.ndarray | bool = False
    kept: np.ndarray | bool = False
    talk: np.ndarray | bool = False
    anchors: Sequence[Anchor] = ()
    is_vouched_for: bool = False

    def track(self, talk: np.ndarray | bool = False) -> Track:
        return Track.of(self.scores, np.zeros(len(self.scores), dtype=bool) | self.hidden | talk)


def align_recording(reading: Reading, reference: Track) -> Assessment:
    """The path of the reading itself: where there is talk, it is found again without that."""
    whole = reading.track()
    may_be_talk = ~np.broadcast_to(reading.kept | reading.hidden, len(whole))
    may_be_talk[[frame for frame, _ in reading.anchors]] = False
    talk = reading.talk & may_be_talk
    recording = reading.track(talk) if talk.any() else whole
    if not reading.anchors and recording.speech.sum() < LEAST_SPEECH_FRAMES:
        return Assessment(NO_SPEECH)
    if (path := _path(recording, reference, reading.anchors, reading.is_vouched_for)) is None:
        return Assessment(ANOTHER_TEXT)
    if (more := find_talk(path, recording, reference) & may_be_talk & ~talk).any():
        talk |= more
        recording = reading.track(talk)
        path = _path(recording, reference, reading.anchors, is_vouched_for=True) or path
    steps = np.where(np.isin(path.steps, (LONGER, PAUSE)) & talk[path.frames], EXTRA, path.steps)
    return _assessed(WarpPath.joined([steps]), recording, reference, reading.anchors, talk, whole.speech)


def _path(
    recording: Track, reference: Track, anchors: Sequence[Anchor], is_vouched_for: bool
) -> WarpPath | None:
    """None for a reading of another text."""
    if anchors:
        return _anchored_path(recording, reference, anchors)
    if np.array_equal(recording.vectors, reference.vectors):
        return WarpPath.joined([np.full(len(recording), BOTH)])
    coarse = coarse_path(recording, reference)
    if not is_vouched_for and is_another_text(recording, reference, coarse):
        return None
    return repaired(refined(recording, reference, coarse), recording, reference)


def _anchored_path(recording: Track, reference: Track, anchors: Sequence[Anchor]) -> WarpPath:
    pieces = []
    for (frame, reference_frame), (next_frame, next_reference_frame) in pairwise(
        [(-1, -1), *anchors, (len(recording), len(reference))]
    ):
        piece, reference_piece = (
            recording[frame + 1 : next_frame],
            reference[reference_frame + 1 : next_reference_frame],
        )
        pieces += [np.array([BOTH]), _between_anchors(piece, reference_piece)]
    return WarpPath.joined(pieces[1:])


def _between_anchors(recording: Track, reference: Track) -> np.ndarray:
    path = align_pair(recording, reference)
    return (repaired(path, recording, reference) if path.matching.any() else path).steps


def _assessed(
    path: WarpPath,
    recording: Track,
    reference: Track,
    anchors: Sequence[Anchor],
    talk: np.ndarray,
    speech: np.ndarray,
) -> Assessment:
    frames = path.median_frames()
    for frame, reference_frame in anchors:
        frames[reference_frame] = frame
    frames[recording.hidden[frames] > 0] = -1
    glitches = find_glitches(path, recording, reference)
    extra = (path.extra | talk) & speech
    last_speech = np.flatnonzero(reference.speech).max(initial=0)
    beyond = path.columns[1:][path.uses_frame] > last_speech
    return Assessment(
        frames=frames,
        talk=runs_of(talk),
        stretches=_stretches(path, recording, reference, glitches, [frame for frame, _ in anchors]),
        coverage=float(((frames >= 0) & reference.speech).sum() / max(reference.speech.sum(), 1)),
        quality=path.quality(recording, reference),
        glitches=len(glitches),
        extra_s=float(seconds_at(extra.sum())),
        beyond_s=float(seconds_at((extra & beyond).sum())),
    )


def _stretches(
    path: WarpPath, recording: Track, reference: Track, glitches: np.ndarray, anchor_frames: list[int]
) -> list[Stretch]:
    kinds = 2 * (path.steps == EXTRA) + 3 * (path.steps == UNREAD)
    for first, last in glitches:
        kinds[first:last] = 1
    anchors = dict.fromkeys(confident_anchors(path, recording, reference).tolist(), "automatic")
    anchors |= dict.fromkeys(np.flatnonzero(path.uses_frame)[anchor_frames].tolist(), "user")
    cuts = np.unique([0, *anchors, *np.flatnonzero(np.diff(kinds)) + 1, len(kinds)])
    similarity, weight = path.similarity(recording, reference)
    totals, weights = np.add.reduceat(similarity * weight, cuts[:-1]), np.add.reduceat(weight, cuts[:-1])
    seconds, columns = seconds_at(path.rows[cuts]).tolist(), path.columns[cuts].tolist()
    return [
        Stretch(
            index + 1,
            _KINDS[kinds[cut]],
            start_s=seconds[index],
            end_s=seconds[index + 1],
            reference_start=columns[index],
            reference_end=columns[index + 1],
            quality=float(totals[index] / weights[index]) if weights[index] >= 1 else None,
            anchor=anchors.get(cut),
        )
        for index, cut in enumerate(cuts[:-1].tolist())
    ]
