"""A text's reference: the mean of several readings, covering the text as most people read it.

It sees scores only, never roles, ratings or ids.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afdb.acoustics.stretches import runs_of
from afdb.alignment.reference.extent import Addition, agreed_frames, find_additions
from afdb.alignment.warping.dtw import NO_PAUSE
from afdb.alignment.warping.other_text import is_another_text
from afdb.alignment.warping.pairwise import coarse_path, refined
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track

_CANDIDATES, _JUDGES = 5, 8
_JUDGED_FRAMES = 3000
# Rounds of averaging after the last change of content, and in all.
_SETTLING_ROUNDS, _MAX_ROUNDS = 3, 8

# Of a longer pause, this many frames at each end count.
_PAUSE_EDGE = 12


class Reference(NamedTuple):
    """`sources` are the indices of the readings that it is made of."""

    scores: np.ndarray
    sources: list[int]


def build_reference(
    readings: Sequence[np.ndarray], start: int | None = None, word_ends: Sequence[int] = ()
) -> Reference:
    """Begin with one reading, then align all to it and average them, until the result has settled.

    `readings` are (frames, 28) scores that hold speech. By default the most typical one is the start.
    `word_ends` has the frame up to which each surely says the text's words, or 0.
    """
    if len(readings) == 1:
        return Reference(readings[0], [0])
    tracks = [Track.of(scores) for scores in readings]
    start = _most_typical(tracks) if start is None else start
    scores, sources = readings[start], {start}
    donors: set[int] = set()
    settled = 0
    for remaining in reversed(range(_MAX_ROUNDS)):
        reference = Track.of(scores)
        paths = _paths(tracks, reference, trusted=sources if settled else {start})
        if len(paths) < 2:
            break
        sources |= set(paths)
        aligned = [tracks[reader] for reader in paths]
        keep = agreed_frames(aligned, list(paths.values()), reference, _end_of_words(paths, word_ends))
        additions = (
            find_additions(tracks, paths, reference, keep, donors) if remaining >= _SETTLING_ROUNDS else []
        )
        if additions:
            donors.update(addition.reader for addition in additions)
            scores, settled = _spliced(scores, keep, readings, additions), 0
            continue
        scores = _mean_reading([readings[reader] for reader in paths], aligned, list(paths.values()), keep)
        settled += 1
        if settled == min(_SETTLING_ROUNDS, len(paths) - 1):
            break
    return Reference(np.floor(scores * 256) / 256, sorted(sources))


def _most_typical(tracks: Sequence[Track]) -> int:
    """Of some readings, mostly long ones, the one that the others match best."""
    by_length = np.argsort([-track.sound.sum() for track in tracks], kind="stable")
    if len(tracks) == 2:
        return int(by_length[0])

    def spread(count: int, first: float, last: float) -> np.ndarray:
        return by_length[np.unique(np.round(np.linspace(first, last, count) * (len(tracks) - 1)).astype(int))]

    def support(candidate: int) -> float:
        opening = tracks[candidate][:_JUDGED_FRAMES]
        judges = [judge for judge in spread(_JUDGES, 0, 1) if judge != candidate]
        return float(np.mean([coarse_path(tracks[judge][:_JUDGED_FRAMES], opening).gain for judge in judges]))

    return int(max(spread(_CANDIDATES, 0.1, 0.7), key=support))


def _paths(tracks: Sequence[Track], reference: Track, trusted: set[int]) -> dict[int, WarpPath]:
    """The paths of the readings of this text."""
    paths = {}
    for reader, track in enumerate(tracks):
        coarse = coarse_path(track, reference)
        if reader in trusted or not is_another_text(track, reference, coarse):
            paths[reader] = refined(track, reference, coarse)
    return paths


def _end_of_words(paths: dict[int, WarpPath], word_ends: Sequence[int]) -> int:
    """The reference frame after the text's last word, or 0 if fewer than two readers show it."""
    ends = [
        path.reference_frames[path.uses_frame][word_ends[reader] - 1] + 1
        for reader, path in paths.items()
        if word_ends and word_ends[reader]
    ]
    return int(np.median(ends)) if len(ends) > 1 else 0


def _spliced(
    scores: np.ndarray, keep: np.ndarray, readings: Sequence[np.ndarray], additions: Sequence[Addition]
) -> np.ndarray:
    pieces, done = [], 0
    for before, reader, start, end in additions:
        pieces += [scores[done:before][keep[done:before]], readings[reader][start:end]]
        done = before
    return np.concatenate([*pieces, scores[done:][keep[done:]]])


def _mean_reading(
    scores: Sequence[np.ndarray], tracks: Sequence[Track], paths: Sequence[WarpPath], keep: np.ndarray
) -> np.ndarray:
    """Scores for the reference frames in `keep`, each stretched to the time that its readers spent on it.

    Nothing of the old axis's timing remains, so repeating this forgets the recording that it began with.
    A reader counts by the frames that they spend there: where few pause, a short pause stands.
    """
    counted = [_counted_frames(track, path) for track, path in zip(tracks, paths, strict=True)]
    spent = [_frames_spent(path, frames) for path, frames in zip(paths, counted, strict=True)]
    readers = np.sum([path.read for path in paths], axis=0)
    durations = np.sum(spent, axis=0) / np.maximum(readers, 1)
    new_times = _edges(durations[keep] + 1e-9)
    length = max(round(new_times[-1]), 1)
    old_frames = np.interp(np.linspace(0, new_times[-1], length + 1), new_times, np.arange(len(new_times)))
    total, weight = np.zeros((length, scores[0].shape[1])), np.zeros(length)
    for reading, path, frames, time in zip(scores, paths, counted, spent, strict=True):
        frames = frames & keep[path.reference_frames[path.uses_frame]]
        edges = np.interp(old_frames, np.arange(len(new_times)), _edges(time[keep]))
        total += np.diff(_sums_to(reading[frames], edges), axis=0)
        weight += np.diff(np.minimum(edges, frames.sum()))
    return np.clip(total / np.maximum(weight, 1e-6)[:, None], 0, 1)[weight > 1e-6].astype(np.float32)


def _counted_frames(track: Track, path: WarpPath) -> np.ndarray:
    counted = ~path.extra
    for start, end in runs_of(~track.speech):
        counted[start + _PAUSE_EDGE : max(end - _PAUSE_EDGE, 0)] = False
    return counted & path.read[path.reference_frames[path.uses_frame]]


def _frames_spent(path: WarpPath, counted: np.ndarray) -> np.ndarray:
    """For each reference frame, the counted frames at it. A frame at several of them is shared by them."""
    cells = (path.matching | path.uses_frame) & (path.steps != NO_PAUSE) & counted[path.frames]
    frames = path.frames[cells]
    shares = 1 / np.bincount(frames)[frames]
    return np.bincount(path.reference_frames[cells], shares, minlength=path.columns[-1])


def _edges(durations: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(durations)])


def _sums_to(scores: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The integral of the scores from their start to each time, in frames."""
    padded = np.zeros((len(scores) + 2, scores.shape[1]))
    padded[1:-1] = scores
    whole = np.minimum(times.astype(np.int64), len(scores))
    return np.cumsum(padded, axis=0)[whole] + padded[whole + 1] * (times - whole)[:, None]
