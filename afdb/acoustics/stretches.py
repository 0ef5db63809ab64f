"""Stretches of frames, as a mask or as pairs of a first frame and an end."""

import numpy as np


def runs_of(mask: np.ndarray) -> np.ndarray:
    """The start and the end (exclusive) of each run of true values: (runs, 2)."""
    padded = np.zeros(len(mask) + 2, dtype=bool)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def widened(mask: np.ndarray, reach: int) -> np.ndarray:
    """The mask with `reach` more true values on each side of each run."""
    counts = np.cumsum(np.pad(mask, (reach + 1, reach)))
    return counts[2 * reach + 1 :] > counts[: len(mask)]


def running_peak(levels: np.ndarray, width: int) -> np.ndarray:
    """The highest of the `width` levels round each frame."""
    padded = np.pad(levels, (width // 2, width - width // 2 - 1), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, len(levels)).max(axis=0)
