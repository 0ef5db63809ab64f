"""The mean of several readings along their paths, on a time axis of their mean durations."""

from collections.abc import Sequence

import numpy as np

from afdb.alignment.warping.dtw import NO_PAUSE
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track, runs_of

# Of a longer pause, this many frames at each end count.
_PAUSE_EDGE = 12


def mean_reading(
    scores: Sequence[np.ndarray], tracks: Sequence[Track], paths: Sequence[WarpPath], keep: np.ndarray
) -> np.ndarray:
    """Scores for the reference frames in `keep`, each stretched to the time that its readers spent on it.

    Nothing of the old axis's timing remains, so repeating this forgets the recording that it began with.
    A reader counts by the frames that they spend at a place: where few pause, a short pause stands.
    """
    counted = [_counted_frames(track, path) for track, path in zip(tracks, paths, strict=True)]
    spent = [_frames_spent(path, frames) for path, frames in zip(paths, counted, strict=True)]
    readers = np.sum([path.read for path in paths], axis=0)
    durations = np.sum(spent, axis=0) / np.maximum(readers, 1)
    new_times = _edges(durations[keep] + 1e-9)
    length = max(round(new_times[-1]), 1)
    old_places = np.interp(np.linspace(0, new_times[-1], length + 1), new_times, np.arange(len(new_times)))
    total, weight = np.zeros((length, scores[0].shape[1])), np.zeros(length)
    for own, path, frames, time in zip(scores, paths, counted, spent, strict=True):
        frames = frames & keep[path.reference_frames[path.uses_frame]]
        edges = np.interp(old_places, np.arange(len(new_times)), _edges(time[keep]))
        total += np.diff(_sums_to(own[frames], edges), axis=0)
        weight += np.diff(np.minimum(edges, frames.sum()))
    return np.clip(total / np.maximum(weight, 1e-6)[:, None], 0, 1)[weight > 1e-6].astype(np.float32)


def _counted_frames(track: Track, path: WarpPath) -> np.ndarray:
    counted = ~path.extra
    for start, end in runs_of(~track.speech):
        counted[start + _PAUSE_EDGE : max(end - _PAUSE_EDGE, 0)] = False
    return counted & path.read[path.reference_frames[path.uses_frame]]


def _frames_spent(path: WarpPath, counted: np.ndarray) -> np.ndarray:
    """For each reference frame, the counted frames at it. A frame at several places is shared by them."""
    cells = (path.matching | path.uses_frame) & (path.steps != NO_PAUSE) & counted[path.frames]
    frames = path.frames[cells]
    shares = 1 / np.bincount(frames)[frames]
    return np.bincount(path.reference_frames[cells], shares, minlength=path.columns[-1])


def _edges(durations: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(durations)])


def _sums_to(scores: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The integral of the scores from their start to each time, in frames."""
    padded = np.zeros((len(scores) + 2, scores.shape[1]))
    padded[1:-1] = scores
    whole = np.minimum(times.astype(np.int64), len(scores))
    return np.cumsum(padded, axis=0)[whole] + padded[whole + 1] * (times - whole)[:, None]
