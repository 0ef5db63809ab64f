"""The five ways in which readers depart from a text, spliced into samples or frames at known times."""

from typing import NamedTuple

import numpy as np

KINDS = ("cut", "pause", "repeat", "skip", "chatter")


class Disturbed(NamedTuple):
    """`onsets` are NaN for words that are gone or said twice. `removed` is in the original's seconds."""

    signal: np.ndarray
    onsets: np.ndarray
    removed: tuple[float, float] | None = None


def disturb(kind, signal, rate, onsets, span, silence, chatter):
    """`span` is the phrase to pause before, repeat or skip, in seconds. `rate` counts items a second."""
    start, end = span
    first, last = round(start * rate), round(end * rate)
    inside, after = (onsets >= start) & (onsets < end), onsets >= end
    if kind == "cut":
        stop = 0.6 * len(signal) / rate
        kept = np.where(onsets < stop - 0.05, onsets, np.nan)
        return Disturbed(signal[: round(stop * rate)], kept, (stop, len(signal) / rate))
    if kind == "pause":
        shifted = onsets + (inside | after) * len(silence) / rate
        return Disturbed(np.concatenate([signal[:first], silence, signal[first:]]), shifted)
    if kind == "repeat":
        shifted = np.where(inside, np.nan, onsets + after * (end - start))
        return Disturbed(np.concatenate([signal[:last], signal[first:]]), shifted)
    if kind == "skip":
        shifted = np.where(inside, np.nan, onsets - after * (end - start))
        return Disturbed(np.concatenate([signal[:first], signal[last:]]), shifted, span)
    return Disturbed(np.concatenate([chatter, signal]), onsets + len(chatter) / rate)
