"""An interviewer's turns in free speech, told from the speaker's by both loudness and pitch."""

import numpy as np

from afdb.acoustics.periodicity import voice_tracks
from afdb.acoustics.spectrum import HOP
from afdb.acoustics.stretches import runs_of
from afdb.acoustics.voices import find_voices

# A soft word or filler is the speaker's own.
_FEWEST_SYLLABLES = 5
# A voice that tires, or turns from the microphone, keeps its pitch.
_OTHER_PITCH_SEMITONES, _VOICED, _TRIED_FRAMES = 3, 0.7, 500
# The speaker is the one who says clearly more, and far more if the other is nearer the microphone.
_MOST_IF_FAINTER, _MOST_IF_LOUDER = 0.4, 0.2


def other_turns(samples: np.ndarray, spoken: np.ndarray, syllables: np.ndarray) -> np.ndarray | None:
    """For each frame of 16 kHz samples, whether it is another voice's. None if either may be the speaker.

    `spoken` marks the frames of phones, and `syllables` holds a frame of each syllable.
    """
    other = find_voices(samples, len(spoken)).voice > 0
    pitch = _pitch(samples, np.flatnonzero(spoken & ~other))
    for first, end in runs_of(other):
        other[first:end] = (
            np.sum((first <= syllables) & (syllables < end)) >= _FEWEST_SYLLABLES
            and abs(_pitch(samples, first + np.flatnonzero(spoken[first:end])) - pitch)
            > _OTHER_PITCH_SEMITONES
        )
    if not other.any():
        return other
    power = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    own, others = (power[np.flatnonzero((spoken & whose)[: len(power)])] for whose in (~other, other))
    is_fainter = len(own) > 0 and others.mean() < own.mean()
    return other if other[spoken].mean() < (_MOST_IF_FAINTER if is_fainter else _MOST_IF_LOUDER) else None


def _pitch(samples: np.ndarray, frames: np.ndarray) -> float:
    """The median of these frames, in semitones. NaN for a whisper."""
    voice = voice_tracks(samples, frames[:: len(frames) // _TRIED_FRAMES + 1])
    voiced = voice["pitch"][voice["periodicity_low"] > _VOICED]
    return float(np.median(voiced)) if len(voiced) > len(voice["pitch"]) / 10 else np.nan
