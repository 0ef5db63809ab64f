"""Where a recording is loud and where it pauses, so that no mean depends on how much silence a file holds."""

import numpy as np

from afdb.acoustics.stretches import runs_of
from afdb.timebase import FRAMES_PER_SECOND, frame_at

SHORTEST_PAUSE_S = 0.15

# Under the mean power weighted by itself, which silence does not move. Praat takes 25 dB under the peak.
_RANGE_DB = 20
_SMOOTHING = np.full(3, 1 / 3)


def are_loud(samples: np.ndarray, rate: int, times: np.ndarray) -> np.ndarray:
    """For each time, whether it lies in a vowel or another loud sound."""
    return _at(_loud_frames(samples, rate), times)


def are_speech(samples: np.ndarray, rate: int, times: np.ndarray) -> np.ndarray:
    """For each time, whether it is loud, or lies between loud sounds in a dip too brief for a pause."""
    speech = _loud_frames(samples, rate)
    for first, end in runs_of(~speech):
        speech[first:end] = first > 0 and end < len(speech) and end - first < frame_at(SHORTEST_PAUSE_S)
    return _at(speech, times)


def _loud_frames(samples: np.ndarray, rate: int) -> np.ndarray:
    starts = np.arange(len(samples) * FRAMES_PER_SECOND // rate) * rate // FRAMES_PER_SECOND
    # Each frame's own mean is taken off, and with it most of a room's rumble.
    power = np.lib.stride_tricks.sliding_window_view(samples, rate // FRAMES_PER_SECOND)[starts].var(axis=1)
    power = np.convolve(power, _SMOOTHING, "same")
    return power * power.sum() > np.square(power).sum() / 10 ** (_RANGE_DB / 10)


def _at(frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    return frames.take((times * FRAMES_PER_SECOND).astype(int), mode="clip")
