"""Weaker, slower consonants: the vowel before them fades late and leaks through the closure.

This is a signal effect that gives the analyses something to find. It is no model of a patient.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from afdb.articulation.features import COLUMN
from afdb.articulation.phones import phone_features
from afdb.demo.voices import SpokenPhone
from afdb.formats.audio import Audio

# At a severity of 1:
_EXTRA_S = 0.05  # the consonant takes this much longer,
_FADE_S = 0.05  # the vowel fades with this time constant,
_LEAK = 0.3  # down to this share of its level,
_BURST_LOSS = 0.8  # and the consonant's own sound loses this share.

_RAMP_S = 0.008
_PITCH_HZ = (60, 400)


class Severity(NamedTuple):
    """From 0 (unimpaired) to 1."""

    plosives: float
    velars: float

    def of(self, label: str) -> float:
        if _has(label, "place_velar"):
            return self.velars
        return self.plosives if _has(label, "manner_stop") else 0


def impaired(audio: Audio, phones: Sequence[SpokenPhone], severity: Severity) -> Audio:
    """The audio with every plosive and velar that follows a vowel made weaker and slower."""
    pieces, done = [], 0
    for vowel, consonant in pairwise(phones):
        if _has(vowel.label, "manner_vowel") and (amount := severity.of(consonant.label)):
            # eSpeak NG counts a closure as part of the vowel, so the level shows where that really ends.
            edge = vowel.start + _last_loud(audio.samples[vowel.start : vowel.end], audio.rate)
            pieces += [audio.samples[done:edge], _blurred(audio, edge, consonant.end, amount)]
            done = consonant.end
    return Audio(np.concatenate([*pieces, audio.samples[done:]]).astype(np.float32), audio.rate)


def _has(label: str, feature: str) -> bool:
    features = phone_features(label.lstrip("ˈˌ"))
    return features is not None and bool(features[COLUMN[feature]])


def _last_loud(vowel: np.ndarray, rate: int) -> int:
    power = np.convolve(vowel**2, np.ones(min(rate // _PITCH_HZ[0], len(vowel))), "same")
    return int(np.flatnonzero(power >= 0.4 * power.max())[-1])


def _blurred(audio: Audio, edge: int, end: int, amount: float) -> np.ndarray:
    """What replaces the samples from a vowel's edge to the end of the consonant."""
    extra = np.zeros(round(amount * _EXTRA_S * audio.rate))
    consonant = np.concatenate([extra, audio.samples[edge:end]])
    time = np.arange(len(consonant)) / audio.rate
    rising = np.clip((time - len(extra) / audio.rate) / _RAMP_S, 0, 1)
    leak = amount * _LEAK
    level = (leak + (1 - leak) * np.exp(-time / (amount * _FADE_S))) * np.minimum(time[::-1] / _RAMP_S, 1)
    held = np.resize(_last_period(audio, edge), len(consonant))
    return level * held + (1 - amount * _BURST_LOSS) * rising * consonant


def _last_period(audio: Audio, edge: int) -> np.ndarray:
    """The pitch period that ends at a sample."""
    longest, shortest = (audio.rate // hertz for hertz in _PITCH_HZ)
    recent = np.pad(audio.samples[max(edge - 2 * longest, 0) : edge], (max(2 * longest - edge, 0), 0))
    likeness = np.correlate(recent, recent[-longest:])[::-1]
    return recent[-(shortest + int(likeness[shortest:].argmax())) :]
