"""An interviewer's turns in free speech, told from the speaker's by the sound of the voice."""

from typing import NamedTuple

import numpy as np

from afdb.acoustics.listener import STEP_FRAMES, listen, peak_levels, usual_peak
from afdb.acoustics.periodicity import periodicity
from afdb.acoustics.stretches import best_runs, running_peak, runs_of, with_its_silence

# Only steps near their syllable's crest tell of the voice. Counts of steps are of such, about 18 a second.
_LOUD_DB, _CREST_FRAMES = 16, 60
_WINDOW_STEPS, _MOST_WINDOWS, _ROUNDS = 30, 300, 3
# What a change of voice must gain in likeness: inside a phrase, and in a pause of so many frames.
_CHANGE_COST, _COST_IN_PAUSE, _PAUSE_FRAMES = 3.0, 0.7, 15
# Two voices' timbres have a cosine under the first, or further under it if one is brief.
_OTHER_VOICE, _BRIEF_STEPS, _FEWEST_STEPS = 0.68, 8, 12
# An interviewer has a clear voice. A hoarse or whispered stretch is the speaker's own.
_CLEAR_VOICE, _TRIED_FRAMES = 0.8, 60
# Two voices of unlike loudness need to differ less.
_OTHER_LOUDNESS_DB, _LOUDNESS_GAIN = 6, 0.1
# The speaker is the one who says clearly more, and far more if the other is nearer the microphone.
_MOST_IF_FAINTER, _MOST_IF_ALIKE, _MOST_IF_LOUDER = 0.4, 1 / 3, 0.2


class Turns(NamedTuple):
    """The frames of the `other` voice, with their silence. Unless `is_sure`, it may be the speaker's."""

    other: np.ndarray
    is_sure: bool = True


def find_turns(samples: np.ndarray, speech: np.ndarray, kept: np.ndarray) -> Turns:
    """The turns in 16 kHz samples. `speech` marks the frames that count, and `kept` some of the speaker's."""
    levels, alone = peak_levels(samples, len(speech)), Turns(np.zeros_like(speech))
    crests = running_peak(np.where(speech, levels, -np.inf), _CREST_FRAMES)
    middles = np.arange(STEP_FRAMES // 2, len(speech), STEP_FRAMES)
    steps = np.flatnonzero((speech & (levels > crests - _LOUD_DB))[middles])
    if len(steps) < _WINDOW_STEPS + _FEWEST_STEPS:
        return alone
    timbres, frames = listen(samples, len(speech), usual_peak(levels, speech)).timbre[steps], middles[steps]
    is_pause = np.diff(np.cumsum(~speech)[frames], prepend=0) >= _PAUSE_FRAMES
    second = _two_voices(timbres / np.linalg.norm(timbres, axis=1).mean(), is_pause)
    is_vouched_for = kept[frames].any()
    if second[kept[frames] if is_vouched_for else slice(None)].mean() > 0.5:
        second = ~second
    if not second.any() or second.all():
        return alone
    louder_db = np.median(crests[frames[second]]) - np.median(crests[frames[~second]])
    is_unlike = abs(louder_db) > _OTHER_LOUDNESS_DB
    likeness = _unit(timbres[second].sum(axis=0)) @ _unit(timbres[~second].sum(axis=0))
    if likeness > _OTHER_VOICE + is_unlike * _LOUDNESS_GAIN - _BRIEF_STEPS / second.sum():
        return alone
    if np.median(periodicity(samples, frames[second][:: second.sum() // _TRIED_FRAMES + 1])) < _CLEAR_VOICE:
        return alone
    other = np.zeros_like(second)
    for first, end in runs_of(second):
        other[first:end] = end - first >= _FEWEST_STEPS
    most = (_MOST_IF_LOUDER if louder_db > 0 else _MOST_IF_FAINTER) if is_unlike else _MOST_IF_ALIKE
    spoken = speech & other[_owners(frames, speech)]
    return Turns(with_its_silence(spoken, speech), bool(is_vouched_for or other.mean() < most))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def _two_voices(timbres: np.ndarray, is_pause: np.ndarray) -> np.ndarray:
    """The best split of some steps in two, begun from the most and the least usual stretch."""
    sums = np.cumsum(timbres, axis=0)
    windows = _unit(sums[_WINDOW_STEPS:] - sums[:-_WINDOW_STEPS])
    sampled = windows[:: len(windows) // _MOST_WINDOWS + 1]
    first = sampled[np.median(sampled @ sampled.T, axis=1).argmax()]
    other = windows[(windows @ first).argmin()]
    costs = np.where(is_pause, _COST_IN_PAUSE, _CHANGE_COST)
    for _ in range(_ROUNDS):
        second = best_runs(timbres @ (other - first), costs)
        if second.all() or not second.any():
            return np.zeros_like(second)
        first, other = _unit(timbres[~second].sum(axis=0)), _unit(timbres[second].sum(axis=0))
    return second


def _owners(frames: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """For each frame, the nearest of some `frames`. A pause counts as a long way."""
    places = np.cumsum(np.where(speech, 1, _PAUSE_FRAMES))
    return np.searchsorted((places[frames[1:]] + places[frames[:-1]]) / 2, places)
