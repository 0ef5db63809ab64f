"""The best path of a recording through a row of words.

Junction `j` lies before word `j`. A chain of states leads from one junction to the next (a way to say the
word) or back to the same one (a pause). Each state lasts a frame or more and reads one column of the scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afdb.kernels import kernel

# Only this many states round the best one are searched: about 200 words back and 400 ahead.
_STATES_BEHIND, _STATES_AHEAD = 4000, 8000
_WORDS_FROM_GUIDE = 40
_CHUNK_FRAMES = 1000
_ROUNDING = 1e-3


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


class _Chunk(NamedTuple):
    """Some frames, and the totals before them of the states from `first` on."""

    frames: slice
    first: int
    totals: np.ndarray


class _Band(NamedTuple):
    """Some consecutive states. Indices count from the first, and are unsigned, which numba reads faster."""

    column: np.ndarray
    entries: np.ndarray
    source: np.ndarray
    cost: np.ndarray
    exits: np.ndarray
    target: np.ndarray
    skip_cost: float
    word_cost: float
    junctions: int


class _States:
    def __init__(self, chains: Sequence[Chain], omissions: Omissions) -> None:
        lengths = np.array([len(chain.columns) for chain in chains])
        self.exits = np.cumsum(lengths) - 1
        self.entries = self.exits + 1 - lengths
        self.column = np.array([column for chain in chains for column in chain.columns], dtype=np.uint32)
        self.source, self.target = np.array([chain[:2] for chain in chains]).T
        self.cost = np.array([chain.cost for chain in chains], dtype=float)
        self.omissions = omissions

    def chain_of(self, states: np.ndarray | int) -> np.ndarray:
        return np.searchsorted(self.exits, states)

    def start_of(self, junction: int) -> int:
        """The first state of the first chain that leaves this junction or a later one."""
        return int(self.entries[np.searchsorted(self.source, junction)])

    def end_of(self, junction: int) -> int:
        """The state after the last chain that leads no further than a junction."""
        return int(self.exits[self.target <= junction][-1]) + 1

    def band(self, low: int, high: int) -> _Band:
        entered, left = (
            slice(*np.searchsorted(indices, (low, high))) for indices in (self.entries, self.exits)
        )
        chains = slice(self.chain_of(low), self.chain_of(high - 1) + 1)
        first = self.source[chains].min()
        entries, source, exits, target = (
            indices.astype(np.uint32)
            for indices in (
                self.entries[entered] - low,
                self.source[entered] - first,
                self.exits[left] - low,
                self.target[left] - first,
            )
        )
        costs = float(self.omissions.skip), float(self.omissions.word)
        junctions = int(self.target[chains].max() - first) + 1
        return _Band(
            self.column[low:high], entries, source, self.cost[entered], exits, target, *costs, junctions
        )


@kernel()
def _reach_junctions(score, band, at_start, reached):  # type: ignore[no-untyped-def]
    """The best score at each junction after a frame."""
    reached[:] = -np.inf
    if at_start:
        reached[0] = 0
    for at in range(len(band.exits)):
        reached[band.target[at]] = max(reached[band.target[at]], score[band.exits[at]])
    skipping = -np.inf
    for junction in range(len(reached)):
        unskipped = reached[junction]
        reached[junction] = max(unskipped, skipping)
        skipping = max(skipping, unskipped - band.skip_cost) - band.word_cost


@kernel()
def _advance(scores, band, at_start, rows):  # type: ignore[no-untyped-def]
    """From the states' totals in `rows[0]`, those after each frame. Two rows are enough to get the last."""
    reached = np.empty(band.junctions)
    for frame in range(len(scores)):
        old, new, heard = rows[frame % len(rows)], rows[(frame + 1) % len(rows)], scores[frame]
        _reach_junctions(old, band, at_start and frame == 0, reached)
        for state in range(len(new)):
            new[state] = heard[band.column[state]]
        new[0] += old[0]
        staying, following = old[1:], new[1:]
        for state in range(len(following)):
            following[state] += staying[state] if staying[state] > old[state] else old[state]
        for at in range(len(band.entries)):
            entry = band.entries[at]
            new[entry] = max(old[entry], reached[band.source[at]] - band.cost[at]) + heard[band.column[entry]]
    return rows[len(scores) % len(rows)]


@kernel()
def _predecessor(score, band, state):  # type: ignore[no-untyped-def]
    """The state from which `state` is best reached, given the totals of the frame before."""
    chain = np.searchsorted(band.entries, state)
    if chain == len(band.entries) or band.entries[chain] != state:
        return state - 1 if state and score[state - 1] > score[state] else state
    best, entering = state, score[state]
    for at in range(len(band.exits)):
        skipped = np.int64(band.source[chain]) - np.int64(band.target[at])
        total = score[band.exits[at]] - band.cost[chain]
        total -= band.skip_cost + skipped * band.word_cost if skipped > 0 else 0
        if skipped >= 0 and total > entering:
            best, entering = np.int64(band.exits[at]), total
    return best


@kernel()
def _trace(rows, band, state, path):  # type: ignore[no-untyped-def]
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        state = _predecessor(rows[frame], band, state)
    return state


def best_path(
    scores: np.ndarray, chains: Sequence[Chain], omissions: Omissions, guide: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """For each frame, its chain and its state in that chain; None if the recording is too short for any path.

    `scores` are log scores, (frames, columns). `chains` are in the order of their source junctions. A `guide`
    has for each frame a junction that the path is known to be near.
    """
    states, scores = _States(chains, omissions), np.ascontiguousarray(scores, dtype=np.float32)
    totals, chunks = np.full(len(states.column), -np.inf), []
    width = min(len(totals), _STATES_BEHIND + _STATES_AHEAD)
    for start in range(0, len(scores), _CHUNK_FRAMES):
        frames = slice(start, start + _CHUNK_FRAMES)
        if guide is None:
            low = int(np.clip(totals.argmax() - _STATES_BEHIND, 0, len(totals) - width))
            high = low + width
        else:
            low = states.start_of(guide[start] - _WORDS_FROM_GUIDE)
            high = states.end_of(guide[frames][-1] + _WORDS_FROM_GUIDE)
        totals[:low] = totals[high:] = -np.inf
        chunks.append(_Chunk(frames, low, totals[low:high].copy()))
        # The way back begins in the last chunk, so all its rows are kept.
        is_last = frames.stop >= len(scores)
        band, rows = states.band(low, high), np.empty((len(scores) - start + 1 if is_last else 2, high - low))
        rows[0] = totals[low:high]
        totals[low:high] = _advance(scores[frames], band, start == 0, rows)

    final = totals[states.exits] - np.where(states.target == states.target.max(), 0, omissions.stop)
    if final.max() == -np.inf:
        return None
    path = np.empty(len(scores), dtype=np.int64)
    state = _trace(rows, band, int(states.exits[final.argmax()]) - low, path[frames])
    path[frames] += low
    _trace_chunks(scores, states, chunks[:-1], low + state, rows[0, state], path)
    chain = states.chain_of(path)
    return chain, path - states.entries[chain]


class Finder:
    """Seeks a few seconds of speech in a whole text, however long."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        self._states = _States(chains, Omissions())
        self._band = self._states.band(0, len(self._states.column))

    def best_end(self, scores: np.ndarray) -> tuple[int, float]:
        """The last junction and the total of the best path that may begin anywhere."""
        rows = np.zeros((2, len(self._states.column)))
        totals = _advance(np.ascontiguousarray(scores, dtype=np.float32), self._band, False, rows)
        return int(self._states.source[self._states.chain_of(int(totals.argmax()))]), float(totals.max())


def _trace_chunks(
    scores: np.ndarray, states: _States, chunks: list[_Chunk], state: int, total: float, path: np.ndarray
) -> None:
    """Fill `path` with each frame's state on the way to `state`. Redoing the chunks keeps memory small."""
    for frames, first, totals in reversed(chunks):
        # The path passes no later junction, and no state that lags too far to reach its total.
        high = min(states.end_of(states.target[states.chain_of(state)]), first + len(totals))
        least = total - scores[frames].max(axis=1).sum(dtype=float) - _ROUNDING
        leading = first + int(np.argmax(totals >= least))
        # From a pause it may go on into an earlier chain of the same junction.
        low = max(states.start_of(states.source[states.chain_of(leading)]), first)
        band, rows = states.band(low, high), np.empty((len(path[frames]) + 1, high - low))
        rows[0] = totals[low - first : high - first]
        _advance(scores[frames], band, frames.start == 0, rows)
        state = low + _trace(rows, band, state - low, path[frames])
        path[frames] += low
        total = totals[state - first]
