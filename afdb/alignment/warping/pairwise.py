"""Aligning a recording to a reference, from coarse to fine.

Pools of 40 ms, compared over the whole grid, decide which stretches correspond. Single frames are then
matched in a band round that path.
"""

from typing import NamedTuple

import numpy as np

from afdb.alignment.warping.dtw import BOTH, EXTRA, UNREAD, Side, warp
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track, moving_mean

POOL_FRAMES = 4

# Warping unrelated speech reaches a distance of about 0.6 a frame. Leaving a frame out costs more, so
# speech that merely matches badly is matched; only what has no counterpart at all is left out.
GAP = 0.8
# In pools. A gap pays for its opening from about 0.4 s on.
_OPENING = 4.0
# Added for each matching step off the diagonal: of pools, and of single frames, which are noisier.
STIFFNESS, FINE_STIFFNESS = 0.35, 0.525
_FINE_RADIUS = 20
# How far a gap's edge may move at the fine level, in frames.
_EDGE_PLAY = 60
# Where a gap is known to be, it costs less than stretching the speech beside it would.
_KNOWN_GAP = 0.45
_BARRED = 1e6
# What is set aside is this far from any sound: as far as ordinary speech is from its counterpart.
_HIDDEN_DISTANCE = 0.35

_SLOWEST = 3.5
_SAME_TEMPO = 1.25
# Longer recordings are first aligned in larger pools: a little larger for speed, and more to bound memory.
_QUICK_NODES, _QUICK_FACTOR, _MAX_NODES = 10_000_000, 3, 90_000_000
_LONG_RADIUS = 250

# A remark after an early stop fits this much worse than the reading. About a second of it is evidence.
_REMARK_DROP, _REMARK_EVIDENCE = 0.12, 1.5
_JUMP_COST = 2.0
# In pools of 40 ms. Anything longer is rather a reader whose speech gives way.
_LONGEST_REMARK = 175
_LEAST_UNREAD = 10


class CoarsePath(NamedTuple):
    """A path through pools, with their edges in frames.

    `gain` is its saving over leaving everything out. `fit` is its quality, less the cost of its bends.
    The steps from `end` on are a remark after an early stop.
    """

    path: WarpPath
    row_edges: np.ndarray
    column_edges: np.ndarray
    gain: float
    tempo: float
    fit: float
    end: int

    @property
    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.row_edges[self.path.rows], self.column_edges[self.path.columns]

    @property
    def extra(self) -> np.ndarray:
        return np.repeat(self.path.extra, np.diff(self.row_edges))

    @property
    def read(self) -> np.ndarray:
        return np.repeat(self.path.read, np.diff(self.column_edges))


def align_pair(recording: Track, reference: Track) -> WarpPath:
    """The path of a recording through a reference. Either may hold stretches that the other lacks."""
    if not len(recording) or not len(reference):
        return WarpPath.joined([_unmatched(len(recording), len(reference))])
    return refined(recording, reference, coarse_path(recording, reference))


def coarse_path(recording: Track, reference: Track) -> CoarsePath:
    """The best of the likely tempos: the reference's, that of a whole reading, and the path's own."""
    whole = (recording.sound.sum() + 1) / (reference.sound.sum() + 1)
    best = coarse_at(recording, reference, 1.0)
    tried = [1.0]
    for guess in (whole, None):
        tempo = float(np.clip(guess or best.tempo, 1 / _SLOWEST, _SLOWEST))
        if all(max(tempo / other, other / tempo) > _SAME_TEMPO for other in tried):
            tried.append(tempo)
            best = max(best, coarse_at(recording, reference, tempo), key=lambda each: each.gain)
    return best


def coarse_at(recording: Track, reference: Track, tempo: float, pool: float = POOL_FRAMES) -> CoarsePath:
    """Pools are `tempo` times as long in the recording, so that a slow reader's path is diagonal too."""
    (pools, row_edges), (reference_pools, column_edges) = (
        recording.pooled(pool * tempo),
        reference.pooled(pool),
    )
    band, nodes = None, len(pools) * len(reference_pools)
    if pool == POOL_FRAMES and nodes > _QUICK_NODES:
        factor = max(min(np.sqrt(nodes / _QUICK_NODES), _QUICK_FACTOR), np.sqrt(nodes / _MAX_NODES))
        rows, columns = coarse_at(recording, reference, tempo, pool * np.ceil(factor)).nodes
        band = _band(np.searchsorted(row_edges, rows), np.searchsorted(column_edges, columns), _LONG_RADIUS)
    sides = side_of(pools, _OPENING), side_of(reference_pools, _OPENING)
    steps, cost = warp(*sides, stiffness=STIFFNESS, edge_opening=_OPENING / 2, band=band)
    path = WarpPath(steps)
    gain = (sides[0].gap.sum() + sides[1].gap.sum() - cost) / np.sqrt(len(pools) * len(reference_pools))
    path_tempo = (
        path.tempo(pools, reference_pools)
        * (len(recording) / len(pools))
        / (len(reference) / len(reference_pools))
    )
    similarity, weight = path.similarity(pools, reference_pools)
    fits = similarity - STIFFNESS * (steps != BOTH)
    fit = fits @ weight / max(weight.sum(), 1e-6)
    end = _end_of_reading(path, pools, reference_pools, fits, weight)
    return CoarsePath(path, row_edges, column_edges, float(gain), path_tempo, float(fit), end)


def refined(recording: Track, reference: Track, coarse: CoarsePath) -> WarpPath:
    """The path of single frames near a coarse one. Its gaps stay, but their edges may move."""
    rows, columns = (nodes[: coarse.end + 1] for nodes in coarse.nodes)
    steps, _ = warp(
        fine_side(recording.balanced(reference)[: rows[-1]], coarse.extra[: rows[-1]]),
        fine_side(reference.balanced(reference)[: columns[-1]], ~coarse.read[: columns[-1]]),
        stiffness=FINE_STIFFNESS,
        edge_opening=POOL_FRAMES * _OPENING / 2,
        band=_band(rows, columns, _EDGE_PLAY if coarse.path.steps.max() >= EXTRA else _FINE_RADIUS),
    )
    return WarpPath.joined([steps, _unmatched(len(recording) - rows[-1], len(reference) - columns[-1])])


def _unmatched(frames: int, reference_frames: int) -> np.ndarray:
    return np.repeat([EXTRA, UNREAD], [frames, reference_frames])


def side_of(track: Track, opening: float, pause_reach: int = 1) -> Side:
    """A track with the costs of leaving its frames out.

    A pause may stand anywhere, and is cheapest in its middle, so its edges stay matched. Gaps open more
    readily in pauses, where readers restart and skip.
    """
    pause = 0.02 + 1.5 * track.sound + 0.25 * moving_mean(track.sound, pause_reach)
    gap = np.minimum(pause - 1e-3, GAP)  # Once open, a gap takes in the pauses beside it.
    farthest = 1 - (1 - _HIDDEN_DISTANCE) * track.hidden
    return Side(track.vectors, pause, gap, opening * (0.75 + 0.25 * track.sound), farthest)


def fine_side(track: Track, left_out: np.ndarray) -> Side:
    """Single frames, of which only those in or near `left_out` may be in a gap."""
    side = side_of(track, POOL_FRAMES * _OPENING, pause_reach=2 * POOL_FRAMES)
    near = moving_mean(left_out, _EDGE_PLAY) > 0
    return side._replace(gap=np.where(near, np.minimum(side.gap, _KNOWN_GAP), _BARRED))


def _band(rows: np.ndarray, columns: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first and last node within `radius` of a path's nodes."""
    every = np.arange(rows[-1] + 1)
    before = np.maximum(np.searchsorted(rows, every - radius, side="left") - 1, 0)
    after = np.minimum(np.searchsorted(rows, every + radius, side="right"), len(rows) - 1)
    return np.maximum(columns[before] - radius, 0), np.minimum(columns[after] + radius, columns[-1])


def _end_of_reading(
    path: WarpPath, recording: Track, reference: Track, fits: np.ndarray, weight: np.ndarray
) -> int:
    """The step, in a pause, at which the reader gave up and began a remark; otherwise the path's length.

    Warping matches such a remark with scraps of the remaining text, jumping from one to the next, and badly.
    """
    is_unread = path.steps == UNREAD
    if not is_unread.any():
        return len(path.steps)
    jumps = np.append(False, is_unread[:-1] & ~is_unread[1:])
    before, totals = np.cumsum(weight) + 1e-6, np.cumsum(fits * weight - jumps * _JUMP_COST)
    after = before[-1] - before + 1e-6
    drop = totals / before - (totals[-1] - totals) / after
    unread_later = np.cumsum((is_unread * reference.sound[path.reference_frames])[::-1])[::-1]
    # Each matched pool weighs 2, with its counterpart.
    is_short = after < 2 * np.minimum(before, _LONGEST_REMARK)
    possible = is_short & ~recording.speech[path.frames] & (unread_later > _LEAST_UNREAD)
    evidence = drop * np.sqrt(before * after / before[-1]) * possible
    step = int(evidence.argmax())
    return step if drop[step] >= _REMARK_DROP and evidence[step] >= _REMARK_EVIDENCE else len(path.steps)
