"""Where between two phones the boundary is least likely to be far off.

The best path puts it at the single likeliest frame. Between like sounds, as in "this staff", that is chance:
one phone gets its three frames, and the other all the rest. The median over all frames shares them out.
"""

import numpy as np

_FURTHEST_MOVE = 12
# Neighbouring frames are heard from nearly the same sound, so each is only this much evidence.
_FRAME_EVIDENCE = 0.4
# How strongly two phones are expected to share their time evenly: the exponents of a beta distribution.
_EVENNESS = 3


def median_boundaries(
    scores: np.ndarray, spans: np.ndarray, columns: np.ndarray, shortest: int
) -> np.ndarray:
    """`spans` (phones, 2) of first and end frames, with each boundary between two of them moved.

    `scores` are logs, (frames, columns). No phone becomes shorter than `shortest`. Edges at pauses stay.
    """
    left = np.flatnonzero(spans[:-1, 1] == spans[1:, 0])
    (first, boundary), end = spans[left].T[:, :, None], spans[left + 1, 1:]
    moves = np.arange(-_FURTHEST_MOVE, _FURTHEST_MOVE + 1)
    # A phone's two boundaries may each take half of what it can spare.
    allowed = (-moves <= (boundary - first - shortest + 1) // 2) & (moves <= (end - boundary - shortest) // 2)
    frames = np.clip(boundary + moves, first + 1, end - 1)
    lead = scores[frames - 1, columns[left, None]] - scores[frames - 1, columns[left + 1, None]]
    logs = _FRAME_EVIDENCE * lead.cumsum(axis=1) + _EVENNESS * np.log((frames - first) * (end - frames))
    logs[~allowed] = -np.inf
    shares = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
    moved = spans.copy()
    moved[left, 1] = moved[left + 1, 0] = boundary[:, 0] + moves[(shares < shares[:, -1:] / 2).sum(axis=1)]
    return moved
