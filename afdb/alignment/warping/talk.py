"""Finding where a reader gave up and began to talk.

Warping matches such talk with scraps of the remaining text, jumping from one to the next, and badly.
"""

import numpy as np

from afdb.alignment.warping.dtw import UNREAD
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track

# Talk fits this much worse than the reading before it. The evidence asked for is about a second of it.
_DROP, _EVIDENCE = 0.12, 1.5
_JUMP_COST = 2.0
# In pools of 40 ms. Anything longer is rather a reader whose speech gives way.
_LONGEST_TALK = 175
_LEAST_UNREAD = 10


def end_of_reading(
    path: WarpPath, recording: Track, reference: Track, fits: np.ndarray, weight: np.ndarray
) -> int:
    """The step of a path through pools at which talk begins, in a pause; without talk, the path's length."""
    is_unread = path.steps == UNREAD
    if not is_unread.any():
        return len(path.steps)
    jumps = np.append(False, is_unread[:-1] & ~is_unread[1:])
    before, totals = np.cumsum(weight) + 1e-6, np.cumsum(fits * weight - jumps * _JUMP_COST)
    after = before[-1] - before + 1e-6
    drop = totals / before - (totals[-1] - totals) / after
    unread_later = np.cumsum((is_unread * reference.sound[path.reference_frames])[::-1])[::-1]
    # Each matched pool weighs 2, with its counterpart.
    is_short = after < 2 * np.minimum(before, _LONGEST_TALK)
    possible = is_short & ~recording.speech[path.frames] & (unread_later > _LEAST_UNREAD)
    evidence = drop * np.sqrt(before * after / before[-1]) * possible
    step = int(evidence.argmax())
    return step if drop[step] >= _DROP and evidence[step] >= _EVIDENCE else len(path.steps)
