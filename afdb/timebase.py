"""Seconds and frames. Frame `i` covers `i * 10` to `(i + 1) * 10` ms."""

from typing import Any

FRAMES_PER_SECOND = 100

# Absorbs the rounding error of times such as 0.285, which lie exactly on a frame's centre.
_TOLERANCE = 1e-6


def frame_at(seconds: Any) -> Any:
    """The first frame whose centre is at or after a time (a number or a NumPy array).

    An interval holds the frames `frame_at(start)` up to, but without, `frame_at(end)`.
    """
    frame = -((0.5 + _TOLERANCE - seconds * FRAMES_PER_SECOND) // 1)
    return frame.astype("int64") if hasattr(frame, "astype") else int(frame)


def frame_at_sql(seconds: str) -> str:
    """`frame_at` for an SQL expression."""
    return f"ceil(({seconds}) * {FRAMES_PER_SECOND} - {0.5 + _TOLERANCE})::INTEGER"


def seconds_at(frame: Any) -> Any:
    """The time at which a frame (a number, an array or a polars expression) begins."""
    return frame / FRAMES_PER_SECOND


def frame_count(samples: int, rate: int) -> int:
    """The number of frames in a recording: those whose centre it holds."""
    return frame_at(samples / rate)
