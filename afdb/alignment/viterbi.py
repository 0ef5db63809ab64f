"""The best path of a recording through a row of words.

Junction `j` lies before word `j`. A chain of states leads from one junction to the next (a way to say the
word) or back to the same one (a pause). Each state lasts a frame or more and reads one column of the scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

# Only this many states round the best one are searched: about 200 words back and 400 ahead.
_STATES_BEHIND, _STATES_AHEAD = 4000, 8000
_CHUNK_CELLS = 12_000_000


class Chain(NamedTuple):
    source: int
    target: int
    columns: Sequence[int]
    cost: float = 0.0


class Omissions(NamedTuple):
    """The costs of leaving words out: once for each skip, for each word in it, and for stopping early."""

    skip: float = np.inf
    word: float = 0.0
    stop: float = np.inf


@numba.njit(cache=True, nogil=True)
def _reach_junctions(score, exits, target, first, last, skip_cost, word_cost, reached, origin):  # type: ignore[no-untyped-def]
    """The best score at the junctions `first` to `last` after a frame, and the state that it comes from."""
    for state in exits:
        if score[state] > reached[target[state]]:
            reached[target[state]], origin[target[state]] = score[state], state
    skipping, skipped_from = -np.inf, -1
    for junction in range(first, last + 1):
        if reached[junction] - skip_cost > skipping:
            skipping, skipped_from = reached[junction] - skip_cost, origin[junction]
        elif skipping > reached[junction]:
            reached[junction], origin[junction] = skipping, skipped_from
        skipping -= word_cost


@numba.njit(cache=True, nogil=True)
def _advance(scores, score, column, source, target, cost, skip_cost, word_cost, at_start, back):  # type: ignore[no-untyped-def]
    """Carry `score` through the frames of `scores`, noting each state's predecessor in `back`."""
    exits = np.flatnonzero(target >= 0)
    first, last = source[source >= 0].min(), target.max()
    reached, origin = np.empty(last + 1), np.full(last + 1, -1, dtype=np.int32)
    for frame in range(len(scores)):
        reached[max(first - 1, 0) :] = -np.inf
        if at_start and frame == 0:
            reached[0] = 0
        _reach_junctions(score, exits, target, first, last, skip_cost, word_cost, reached, origin)
        before = -np.inf
        for state in range(len(score)):
            entering, predecessor = before, state - 1
            if source[state] >= 0:
                entering, predecessor = reached[source[state]] - cost[state], origin[source[state]]
            before = score[state]
            back[frame, state] = predecessor if entering > before else state
            score[state] = max(entering, before) + scores[frame, column[state]]


@numba.njit(cache=True, nogil=True)
def _trace(back, state, path):  # type: ignore[no-untyped-def]
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        state = back[frame, state]
    return state


def best_path(
    scores: np.ndarray, chains: Sequence[Chain], omissions: Omissions
) -> tuple[np.ndarray, np.ndarray] | None:
    """For each frame, its chain and its place in that chain; None if the recording is too short for any path.

    `scores` are log scores, (frames, columns). `chains` are in the order of their source junctions.
    Predecessors are kept for one chunk of frames at a time, so memory does not grow with frames times words.
    """
    lengths = np.array([len(chain.columns) for chain in chains])
    ends = np.cumsum(lengths)
    column = np.concatenate([chain.columns for chain in chains]).astype(np.int32)
    source, target = np.full((2, len(column)), -1, dtype=np.int32)
    cost = np.zeros(len(column))
    source[ends - lengths] = [chain.source for chain in chains]
    target[ends - 1] = [chain.target for chain in chains]
    cost[ends - lengths] = [chain.cost for chain in chains]
    scores = np.ascontiguousarray(scores, dtype=np.float32)
    width = min(len(column), _STATES_BEHIND + _STATES_AHEAD)
    chunk = _CHUNK_CELLS // width
    back = np.empty((min(chunk, len(scores)), width), dtype=np.int32)

    def advance(start: int, low: int, score: np.ndarray) -> None:
        states = slice(low, low + len(score))
        band = (column[states], source[states], target[states])
        costs = (cost[states], omissions.skip, omissions.word)
        _advance(scores[start : start + chunk], score, *band, *costs, start == 0, back)

    score = np.full(len(column), -np.inf)
    checkpoints = []
    for start in range(0, len(scores), chunk):
        low = int(np.clip(score.argmax() - _STATES_BEHIND, 0, len(column) - width))
        score[:low] = score[low + width :] = -np.inf
        checkpoints.append((start, low, score[low : low + width].copy()))
        advance(start, low, score[low : low + width])

    final = np.where(target < 0, -np.inf, score - np.where(target == target.max(), 0, omissions.stop))
    state = int(final.argmax())
    if final[state] == -np.inf:
        return None
    path = np.empty(len(scores), dtype=np.int32)
    for start, low, saved in reversed(checkpoints):
        if start != checkpoints[-1][0]:
            # The path to a state never passes a later junction, so most of the band need not be redone.
            junction = target[ends[np.searchsorted(ends, state, side="right")] - 1]
            high = np.flatnonzero((target >= 0) & (target <= junction))[-1] + 1
            advance(start, low, saved[: high - low])
        state = low + _trace(back, state - low, path[start : start + chunk])
        path[start : start + chunk] += low
    chain = np.searchsorted(ends, path, side="right")
    return chain, path - (ends - lengths)[chain]
