"""Stretches of frames, as a mask or as pairs of a first frame and an end."""

import numpy as np

# Of the silence on each side of talk, this much remains as the speaker's own pause.
_KEPT_PAUSE_FRAMES = 25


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


def with_its_silence(talk: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """The frames of talk, widened through the silence round them up to the speaker's own pauses."""
    result, reading = np.zeros(len(talk), dtype=bool), speech & ~talk
    for first, end in runs_of(~reading) if talk.any() else ():
        if len(inside := first + np.flatnonzero(talk[first:end])):
            start = min(first + _KEPT_PAUSE_FRAMES, inside[0]) if first else 0
            result[start : max(end - _KEPT_PAUSE_FRAMES, inside[-1] + 1) if end < len(talk) else end] = True
    return result


def best_runs(gains: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The mask with the most `gains`, less the `costs` of the steps at which it changes (Viterbi)."""
    leads, lead = [], 0.0
    for gain, cost in zip(gains.tolist(), costs.tolist(), strict=True):
        lead = min(max(lead, -cost), cost) + gain
        leads.append(lead)
    # A lead beyond the next step's cost decides. Any other step goes with the one after it.
    decided = np.flatnonzero(np.abs(leads) >= np.append(costs[1:], 0))
    return np.array(leads)[decided[np.searchsorted(decided, np.arange(len(leads)))]] > 0


def bridged(mask: np.ndarray, reach: int) -> np.ndarray:
    """The mask with its breaks of up to twice `reach` filled."""
    return ~widened(~widened(mask, reach), reach)


def run_round(mask: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The frames of the run that holds most of the core."""
    runs = runs_of(mask)
    shared = np.minimum(runs[:, 1], core[-1]) - np.maximum(runs[:, 0], core[0])
    return np.arange(*runs[shared.argmax()]) if len(runs) else core[:0]
