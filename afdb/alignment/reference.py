"""A text's reference: the mean of several readings, covering the text as most people read it.

It sees scores only, never roles, ratings or ids.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afdb.alignment.averaging import mean_reading
from afdb.alignment.chance import is_another_text
from afdb.alignment.dtw import EXTRA, UNREAD
from afdb.alignment.pairwise import coarse_path, refined
from afdb.alignment.paths import WarpPath
from afdb.alignment.tracks import Track, moving_mean, runs_of

_CANDIDATES, _JUDGES = 5, 8
_JUDGED_FRAMES = 3000
# Rounds of averaging after the last change of content, and in all.
_SETTLING_ROUNDS, _MAX_ROUNDS = 3, 8
# Extra speech of this many frames may be text that the reference lacks, if others have it as near.
_LEAST_ADDITION = 30
_SAME_PLACE = 50
# The end of the text must be read by two, and by this share of the readers.
_ENDING_SHARE = 0.1


class Reference(NamedTuple):
    """`sources` are the indices of the readings that it is made of."""

    scores: np.ndarray
    sources: list[int]


class _Addition(NamedTuple):
    place: int
    reader: int
    start: int
    end: int


def build_reference(readings: Sequence[np.ndarray], start: int | None = None) -> Reference:
    """Begin with one reading, then align all to it and average them, until the result has settled.

    `readings` are (frames, 28) scores that hold speech. By default the most typical one is the start.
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
        own = [tracks[reader] for reader in paths]
        keep = _agreed_frames(own, list(paths.values()), reference)
        additions = _additions(tracks, paths, reference, keep, donors) if remaining > 1 else []
        if additions:
            donors.update(addition.reader for addition in additions)
            scores, settled = _spliced(scores, keep, readings, additions), 0
            continue
        scores = mean_reading([readings[reader] for reader in paths], own, list(paths.values()), keep)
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


def _agreed_frames(tracks: Sequence[Track], paths: Sequence[WarpPath], reference: Track) -> np.ndarray:
    """The reference frames that half of those who came that far have read, up to the text's end."""
    read = np.array([path.read for path in paths])
    came = np.logical_or.accumulate((read & reference.speech)[:, ::-1], axis=1)[:, ::-1]
    keep = 2 * read.sum(axis=0) >= came.sum(axis=0)
    if len(paths) > 2:
        agreeing = sum(_matches_well(*each, reference) for each in zip(tracks, paths, strict=True))
        shared = np.flatnonzero(reference.speech & (agreeing >= _ending_quorum(len(paths))))
        later = np.flatnonzero(reference.speech & (np.arange(len(keep)) > shared.max(initial=-1)))
        if len(shared) and len(later) >= _LEAST_ADDITION:
            keep[later[0] :] = False
    return keep & read.any(axis=0)


def _ending_quorum(readers: int) -> float:
    return max(2, _ENDING_SHARE * readers)


def _matches_well(track: Track, path: WarpPath, reference: Track) -> np.ndarray:
    """For each reference frame, whether the second round it matches nearly as well as the reader's others.

    Two readers' closing remarks are matched with each other too, but badly.
    """
    similarity, weight = path.similarity(track, reference)
    local = moving_mean(similarity * weight, 50) / np.maximum(moving_mean(weight, 50), 1e-6)
    return path.read & (local[path.uses_reference] > 0.75 * path.quality(track, reference))


def _additions(
    tracks: Sequence[Track], paths: dict[int, WarpPath], reference: Track, keep: np.ndarray, donors: set[int]
) -> list[_Addition]:
    """One reader's version of each stretch that the reference lacks. The next round judges it."""
    end = int(np.flatnonzero(keep & reference.speech).max(initial=0)) + 1
    found = sorted(
        _Addition(min(int(path.columns[first]), end), reader, path.rows[first], path.rows[last])
        for reader, path in paths.items()
        for first, last in runs_of(path.steps == EXTRA)
        if tracks[reader].speech[path.rows[first] : path.rows[last]].sum() >= _LEAST_ADDITION
    )
    reached = np.array(
        [path.columns[1:][path.matching & (path.steps != UNREAD)].max(initial=0) for path in paths.values()]
    )
    additions = []
    while found:
        near = [each for each in found if each.place <= found[0].place + _SAME_PLACE]
        readers, place = len({each.reader for each in near}), near[len(near) // 2].place
        at_end = place >= end - _SAME_PLACE
        needed = _ending_quorum(len(paths)) if at_end else max(2, (reached >= place).sum() // 2 + 1)
        fresh = sorted(
            (each for each in near if each.reader not in donors), key=lambda each: each.end - each.start
        )
        if readers >= needed and fresh:
            additions.append(fresh[int(len(fresh) * (0.8 if at_end else 0.5))])
        found = found[len(near) if readers >= needed else 1 :]
    return additions


def _spliced(
    scores: np.ndarray, keep: np.ndarray, readings: Sequence[np.ndarray], additions: Sequence[_Addition]
) -> np.ndarray:
    pieces, done = [], 0
    for place, reader, start, end in additions:
        pieces += [scores[done:place][keep[done:place]], readings[reader][start:end]]
        done = place
    return np.concatenate([*pieces, scores[done:][keep[done:]]])
