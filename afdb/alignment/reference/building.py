"""A text's reference: the mean of several readings, covering the text as most people read it.

It sees scores only, never roles, ratings or ids.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afdb.alignment.reference.averaging import mean_reading
from afdb.alignment.reference.extent import Addition, agreed_frames, find_additions
from afdb.alignment.warping.chance import is_another_text
from afdb.alignment.warping.pairwise import coarse_path, refined
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track

_CANDIDATES, _JUDGES = 5, 8
_JUDGED_FRAMES = 3000
# Rounds of averaging after the last change of content, and in all.
_SETTLING_ROUNDS, _MAX_ROUNDS = 3, 8


class Reference(NamedTuple):
    """`sources` are the indices of the readings that it is made of."""

    scores: np.ndarray
    sources: list[int]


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
        keep = agreed_frames(own, list(paths.values()), reference)
        additions = (
            find_additions(tracks, paths, reference, keep, donors) if remaining >= _SETTLING_ROUNDS else []
        )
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


def _spliced(
    scores: np.ndarray, keep: np.ndarray, readings: Sequence[np.ndarray], additions: Sequence[Addition]
) -> np.ndarray:
    pieces, done = [], 0
    for place, reader, start, end in additions:
        pieces += [scores[done:place][keep[done:place]], readings[reader][start:end]]
        done = place
    return np.concatenate([*pieces, scores[done:][keep[done:]]])
