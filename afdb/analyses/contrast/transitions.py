"""Measuring one transition in a speaker's own tracks. Times lie between frames, by interpolation."""

import numba
import numpy as np

from afdb.articulation.features import PRESENT
from afdb.timebase import seconds_at

MEASURES = ("attainment", "rise_time_s", "delay_s", "missed")

# The alignment may be off by this many frames.
_SLACK = 2
# How far from its anchor a transition's peak and foot are sought, in frames.
_REACH = 40
# A track that stays under this has no movement to time.
_LEAST_PEAK = 0.1


@numba.njit(cache=True, nogil=True)
def _peak(track, first, last):  # type: ignore[no-untyped-def]
    """The frame of the highest score in a window, or beyond it if the track is still rising there."""
    first, last = max(first, 0), min(last, len(track))
    top = first + np.argmax(track[first:last])
    # Scores are rounded, so a slow rise has flat steps.
    ahead = top + 1
    while ahead < min(len(track), last + _REACH, top + 3) and track[ahead] >= track[top]:
        top = ahead if track[ahead] > track[top] else top
        ahead += 1
    return top


@numba.njit(cache=True, nogil=True)
def _crossing(track, level, start, stop):  # type: ignore[no-untyped-def]
    """Walking from frame `start` to `stop`, the time at which the track first passes `level`, or NaN."""
    step = 1 if stop > start else -1
    for frame in range(start, stop, step):
        here, there = track[frame], track[frame + step]
        if (here >= level) != (there >= level):
            return frame + step * (level - here) / (there - here)
    return np.nan


@numba.njit(cache=True, nogil=True)
def _measure(target, first, spans, measures):  # type: ignore[no-untyped-def]
    for row, (start, anchor, end) in enumerate(spans):
        top = _peak(target, anchor - _SLACK, min(end, anchor + _REACH) + _SLACK)
        peak, earliest = target[top], max(anchor - _REACH, 0)
        measures[row, 0] = peak
        if peak < _LEAST_PEAK:
            continue
        # The foot is the last time under 20%; 80% is the first time after it, whatever the plateau does.
        foot = _crossing(target, 0.2 * peak, top, earliest)
        rise = _crossing(target, 0.5 * peak, top, earliest)
        if not np.isnan(foot):
            measures[row, 1] = _crossing(target, 0.8 * peak, int(foot), top) - foot
            rise = _crossing(target, 0.5 * peak, int(foot), top)
        if len(first) and not np.isnan(rise):
            low = max(min(start, anchor - 1) - _SLACK, earliest)
            height = first[low : anchor + 1].max()
            # The fall that counts is the one from the last frame before the anchor that is near its height.
            summit = low + np.flatnonzero(first[low : anchor + 1] >= 0.8 * height)[-1]
            if height >= _LEAST_PEAK:
                measures[row, 2] = rise - _crossing(
                    first, height / 2, summit, min(anchor + _REACH, len(first) - 1)
                )


def measure_transitions(target: np.ndarray, first: np.ndarray | None, spans: np.ndarray) -> np.ndarray:
    """`MEASURES` for each start, anchor and end frame: (transitions, 4). A time that has no movement is NaN.

    Levels are shares of each track's own peak, so weakening changes no time, and slowing no attainment.
    """
    measures = np.full((len(spans), len(MEASURES)), np.nan)
    falling = np.empty(0) if first is None else first.astype(np.float64)
    _measure(target.astype(np.float64), falling, np.ascontiguousarray(spans, dtype=np.int64), measures)
    measures[:, 1:3] = seconds_at(measures[:, 1:3])
    measures[:, 3] = measures[:, 0] < PRESENT
    return measures
