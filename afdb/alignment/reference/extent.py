"""What belongs in a reference: the frames that its readers agree on, and the stretches that it lacks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afdb.acoustics.stretches import runs_of
from afdb.alignment.warping.dtw import EXTRA
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track

# Extra speech of this many frames may be text that the reference lacks, if others have it as near.
_LEAST_ADDITION = 30
_NEAR_FRAMES = 50
# The end of the text must be read by two, and by this share of the readers.
_ENDING_SHARE = 0.1
# Different readers' remarks are matched with each other too, but agree less than this share of the usual.
_AGREEMENT = 0.85
# The summed shortfall for which an end is cut off: about a second of remarks.
_EVIDENCE = 10


class Addition(NamedTuple):
    """A reader's frames from `start` to `end`, to go before the reference frame `before`."""

    before: int
    reader: int
    start: int
    end: int


def agreed_frames(
    tracks: Sequence[Track], paths: Sequence[WarpPath], reference: Track, words_end: int
) -> np.ndarray:
    """The reference frames inside the text that half of those who came that far have read.

    Readers agree less as their voices trail off, so the text is never taken to end before `words_end`.
    """
    read = np.array([path.read for path in paths])
    came = np.logical_or.accumulate((read & reference.speech)[:, ::-1], axis=1)[:, ::-1]
    readers = read.sum(axis=0)
    keep = (2 * readers >= came.sum(axis=0)) & (readers > 0)
    judged = keep & reference.speech & (readers >= _ending_quorum(len(paths)))
    if len(paths) > 2 and judged.any():
        agreement = _agreement(tracks, paths, readers)
        shortfall = np.where(
            judged, _AGREEMENT * np.median(agreement[judged]) - agreement, _EVIDENCE / _LEAST_ADDITION
        )
        shortfall *= keep & reference.speech
        core = _middle_of_best_stretch(shortfall)
        keep[: _to_cut(shortfall[:core], reference.speech[:core])] = False
        end = len(keep) - _to_cut(shortfall[:core:-1], reference.speech[:core:-1])
        keep[max(end, words_end) :] = False
    return keep


def _ending_quorum(readers: int) -> float:
    return max(2, _ENDING_SHARE * readers)


def _agreement(tracks: Sequence[Track], paths: Sequence[WarpPath], readers: np.ndarray) -> np.ndarray:
    """At each reference frame, the mean similarity of two different readers."""
    total, squares = (
        np.zeros((len(readers), tracks[0].vectors.shape[1]), dtype=np.float32),
        np.zeros(len(readers)),
    )
    for track, path in zip(tracks, paths, strict=True):
        vectors = track.vectors[path.median_frames()] * path.read[:, None]
        total += vectors
        squares += (vectors**2).sum(axis=1)
    return ((total**2).sum(axis=1) - squares) / np.maximum(readers * (readers - 1), 1)


def _middle_of_best_stretch(shortfall: np.ndarray) -> int:
    summed = np.cumsum(shortfall)
    end = int((np.maximum.accumulate(summed) - summed).argmax())
    return (int(summed[: end + 1].argmax()) + end) // 2


def _to_cut(shortfall: np.ndarray, speech: np.ndarray) -> int:
    """How many frames to cut off the front. The cut falls in a pause, if there is one as good."""
    summed = np.cumsum(shortfall)
    if summed.max(initial=0) < _EVIDENCE:
        return 0
    return int((summed + _EVIDENCE / 4 * ~speech).argmax()) + 1


def find_additions(
    tracks: Sequence[Track], paths: dict[int, WarpPath], reference: Track, keep: np.ndarray, donors: set[int]
) -> list[Addition]:
    """One reader's version of each stretch that the reference lacks. The next round judges it."""
    end = int(np.flatnonzero(keep & reference.speech).max(initial=0)) + 1
    found = sorted(
        Addition(min(int(path.columns[first]), end), reader, path.rows[first], path.rows[last])
        for reader, path in paths.items()
        for first, last in runs_of(path.steps == EXTRA)
        if tracks[reader].speech[path.rows[first] : path.rows[last]].sum() >= _LEAST_ADDITION
    )
    reached = np.array([path.columns[1:][path.matching].max(initial=0) for path in paths.values()])
    additions = []
    while found:
        near = [each for each in found if each.before <= found[0].before + _NEAR_FRAMES]
        readers, before = len({each.reader for each in near}), near[len(near) // 2].before
        at_end = before >= end - _NEAR_FRAMES
        needed = _ending_quorum(len(paths)) if at_end else max(2, (reached >= before).sum() // 2 + 1)
        fresh = sorted(
            (each for each in near if each.reader not in donors), key=lambda each: each.end - each.start
        )
        if readers >= needed and fresh:
            additions.append(fresh[int(len(fresh) * (0.8 if at_end else 0.5))])
        found = found[len(near) if readers >= needed else 1 :]
    return additions
