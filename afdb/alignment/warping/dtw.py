"""Dynamic time warping that may also leave stretches of either sequence out.

Node (i, j) stands for having used `i` frames of the recording and `j` of the reference. Every frame is paid
for once: by its distance to the frame that it is matched with, as a pause, or as part of a gap.
"""

from typing import NamedTuple

import numpy as np

from afdb.kernels import kernel

# The steps of a path. The first three match a frame with a reference frame.
BOTH, LONGER, SHORTER, PAUSE, NO_PAUSE, EXTRA, UNREAD = range(7)

_NEVER = 1e30
# A node's byte holds its matching step in three bits, then these.
_BEST_IS_EXTRA, _BEST_IS_UNREAD, _EXTRA_GOES_ON, _UNREAD_GOES_ON = 8, 16, 32, 64


class Side(NamedTuple):
    """A sequence of vectors, at most 1 long, and for each the cost of not matching it.

    A recording's distances to the reference's frames are its `farthest` less the vectors' product.
    """

    vectors: np.ndarray
    pause: np.ndarray
    gap: np.ndarray
    opening: np.ndarray
    farthest: np.ndarray | float = 1.0


@kernel(fastmath=True)
def _distances(vector, farthest, columns, low, high, out):  # type: ignore[no-untyped-def]
    """Cosine distances to the reference frames that end at the nodes `low` to `high`."""
    first = max(low, 1)
    row = out[first : high + 1]
    row[:] = farthest
    for dimension in range(len(vector)):
        value, column = vector[dimension], columns[dimension, first - 1 : high]
        for index in range(len(row)):
            row[index] -= value * column[index]


@kernel(fastmath=True)
def _fill_row(distance, above, costs, row_costs, stiffness, diagonal, flags):  # type: ignore[no-untyped-def]
    """Turn `above`, the totals of the row before, into this row's. All arrays start at the band's edge."""
    matched, extra, best = above
    no_pause, unread_cost, unread_opening = costs
    pause, extra_cost, extra_opening = row_costs
    left_matched = left_best = unread = _NEVER
    for j in range(len(flags)):
        bent = distance[j] + stiffness
        total, flag = diagonal + 2 * distance[j], BOTH
        diagonal = best[j]
        for step, candidate in (
            (LONGER, matched[j] + bent),
            (PAUSE, diagonal + pause),
            (SHORTER, left_matched + bent),
            (NO_PAUSE, left_best + no_pause[j]),
        ):
            flag = step if candidate < total else flag
            total = min(total, candidate)
        flag |= _EXTRA_GOES_ON * (extra[j] <= diagonal + extra_opening)
        flag |= _UNREAD_GOES_ON * (unread <= left_best + unread_opening[j])
        inserted = min(extra[j], diagonal + extra_opening) + extra_cost
        unread = min(unread, left_best + unread_opening[j]) + unread_cost[j]
        flag |= _BEST_IS_EXTRA * (inserted < total) | _BEST_IS_UNREAD * (unread < min(total, inserted))
        left_matched, left_best = total, min(total, inserted, unread)
        matched[j], extra[j], best[j], flags[j] = total, inserted, left_best, flag


@kernel()
def _trace(flags, offsets, i, j):  # type: ignore[no-untyped-def]
    steps = np.empty(i + j, dtype=np.uint8)
    count, step, goes_on = len(steps), BOTH, False
    while i or j:
        flag = flags[offsets[i] + j]
        if not goes_on:
            step = UNREAD if flag & _BEST_IS_UNREAD else EXTRA if flag & _BEST_IS_EXTRA else flag & 7
        elif step < EXTRA:
            step = flag & 7
        if step >= EXTRA:
            goes_on = flag & (_EXTRA_GOES_ON if step == EXTRA else _UNREAD_GOES_ON) > 0
        else:
            goes_on = step in (LONGER, SHORTER)
        count -= 1
        steps[count] = step
        i -= step in (BOTH, LONGER, PAUSE, EXTRA)
        j -= step in (BOTH, SHORTER, NO_PAUSE, UNREAD)
    return steps[count:]


@kernel()
def _warp(vectors, row_costs, columns, costs, low, high, stiffness, edge_opening):  # type: ignore[no-untyped-def]
    rows, width = len(vectors), columns.shape[1]
    ends = np.cumsum(high - low + 1)
    flags = np.empty(ends[-1], dtype=np.uint8)
    totals = np.full((3, width + 1), _NEVER)
    distance = np.full(width + 1, _NEVER, dtype=np.float32)
    edge = np.full(width + 1, edge_opening)
    # Row 0 begins as a free pause that reaches node (0, 0) alone.
    totals[2, 0] = 0
    for i in range(rows + 1):
        a, b = low[i], high[i] + 1
        if i:
            _distances(vectors[i - 1], row_costs[3, i], columns, a, b - 1, distance)
        _fill_row(
            distance[a:b],
            (totals[0, a:b], totals[1, a:b], totals[2, a:b]),
            (costs[0, a:b], costs[1, a:b], edge[a:b] if i in (0, rows) else costs[2, a:b]),
            (row_costs[0, i], row_costs[1, i], row_costs[2, i]),
            stiffness,
            totals[2, a - 1] if i and a > low[i - 1] else _NEVER,
            flags[ends[i] - (b - a) : ends[i]],
        )
    return _trace(flags, ends - 1 - high, rows, width), totals[2, width]


def _by_node(side: Side) -> np.ndarray:
    costs = np.empty((4, len(side.vectors) + 1))
    costs[:, 0] = 0, _NEVER, _NEVER, 1
    costs[:3, 1:], costs[3, 1:] = (side.pause, side.gap, side.opening), side.farthest
    return costs


def warp(
    recording: Side,
    reference: Side,
    *,
    stiffness: float,
    edge_opening: float,
    band: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, float]:
    """The steps of the cheapest path, and its cost. It takes a byte of memory a node.

    `stiffness` is added for each matching step off the diagonal. `edge_opening` opens an unread stretch
    before or after the whole recording. `band` has each row's first and last node, neither ever falling.
    """
    rows = len(recording.vectors) + 1
    low, high = band or (np.zeros(rows, dtype=np.int64), np.full(rows, len(reference.vectors)))
    return _warp(
        np.ascontiguousarray(recording.vectors, dtype=np.float32),
        _by_node(recording),
        np.ascontiguousarray(reference.vectors.T, dtype=np.float32),
        _by_node(reference),
        low.astype(np.int64),
        high.astype(np.int64),
        float(stiffness),
        float(edge_opening),
    )
