"""Moving an aligner's boundaries towards those that a phonetician would set.

An aligner that hears deltas starts a word some 40 ms before its sound, and ends it as late. A network learns
that from it. These rules look at the spectrum alone.
"""

from itertools import groupby

import numpy as np

from afdb.articulation.features import COLUMN
from afdb.articulation.phones import SILENCE, phone_features

# Up to 800 Hz, up to 3 kHz, and above.
_BAND_STARTS = (2, 16, 40)
# A band is silent within this of the pauses' level, or this far below the speech level.
_ABOVE_PAUSES_DB, _BELOW_SPEECH_DB = 10, 32
_MOST_TRIMMED_FRAMES, _SHORTEST_PHONE_FRAMES = 6, 3
# A phone keeps this much of the silence before it, as a plosive needs for its closure.
_KEPT_LEAD_FRAMES = 3
# Quieter bands than this, in nepers against the speech level, say nothing of where a sound changes.
_CHANGE_FLOOR = -13
# A boundary moves only to a change that is this much greater than its own.
_STAYING_BONUS = 1.1


def _silent_frames(log_mel: np.ndarray, is_pause: np.ndarray) -> np.ndarray:
    levels = 10 * np.log10(np.add.reduceat(np.exp(log_mel), _BAND_STARTS, axis=1))
    limits = np.maximum(np.median(levels[is_pause], axis=0) + _ABOVE_PAUSES_DB, -_BELOW_SPEECH_DB)
    return (levels < limits).all(axis=1)


def silent_edges(log_mel: np.ndarray, labels: list[str]) -> np.ndarray:
    """Which frames are silent, though labelled as the phone before or after a pause."""
    is_pause, edges = np.array(labels) == SILENCE, np.zeros(len(labels), dtype=bool)
    if not is_pause.any():
        return edges
    silent, end = _silent_frames(log_mel, is_pause), 0
    for label, run in groupby(labels):
        first, end = end, end + len(list(run))
        most = min(end - first - _SHORTEST_PHONE_FRAMES, _MOST_TRIMMED_FRAMES)
        if label == SILENCE or most <= 0:
            continue
        if first and is_pause[first - 1]:
            lead = np.cumprod(silent[first : first + most]).sum()
            edges[first : first + max(lead - _KEPT_LEAD_FRAMES, 0)] = True
        # A last plosive is silent until its release, which may be faint.
        if end < len(labels) and is_pause[end] and not phone_features(label)[COLUMN["manner_stop"]]:
            edges[end - np.cumprod(silent[end - most : end][::-1]).sum() : end] = True
    return edges


def snapped(log_mel: np.ndarray, labels: list[str]) -> list[str]:
    """Each boundary between two phones, moved by at most a frame to where the spectrum changes most."""
    padded = np.pad(np.maximum(log_mel, _CHANGE_FLOOR), ((2, 2), (0, 0)), "edge")
    pairs = padded[:-1] + padded[1:]
    change, moved = np.linalg.norm(pairs[2:] - pairs[:-2], axis=1), list(labels)
    for frame in range(1, len(labels)):
        before, after = labels[frame - 1 : frame + 1]
        if before != after and SILENCE not in (before, after):
            shift = np.argmax(change[frame - 1 : frame + 2] * (1, _STAYING_BONUS, 1)) - 1
            moved[frame - 1 : frame + 1] = (after if shift < 0 else before, before if shift > 0 else after)
    return moved
