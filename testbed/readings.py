"""Synthetic readings of made-up texts, with known word onsets and known transitions."""

from typing import NamedTuple

import numpy as np

from afdb.articulation.features import COLUMN
from afdb.articulation.phones import SILENCE, phone_features

VOWELS = ["a", "i", "u", "e", "o", "y"]
PLOSIVES = ["p", "t", "k", "b", "d"]
OTHERS = ["s", "f", "m", "n", "l", "z", "x", "j"]


class Reading(NamedTuple):
    scores: np.ndarray
    onsets: np.ndarray


def made_up_text(seed, words=40):
    """Words of two syllables. Every tenth ends a sentence."""
    random = np.random.default_rng(seed)
    consonants = [PLOSIVES + OTHERS, PLOSIVES]
    return [
        [str(random.choice(kind)) for each in consonants for kind in (each, VOWELS)] for _ in range(words)
    ]


def read(text, seed, *, tempo=1.0, ramp_frames=4.0, plosives=1.0, noise=0.02):
    """Each sound passes into the next in a straight line that lasts `ramp_frames`."""
    random = np.random.default_rng(seed)
    phones, frames, onsets = [SILENCE], [random.uniform(20, 40)], []
    for position, word in enumerate(text, 1):
        onsets.append(sum(frames) / 100)
        phones += word
        frames += list(random.uniform(9, 13, len(word)) * tempo)
        if position % 10 == 0 or position == len(text):
            phones.append(SILENCE)
            frames.append(random.uniform(20, 50))
    edges = np.cumsum(frames)
    times = np.ravel([edges[:-1] - ramp_frames / 2, edges[:-1] + ramp_frames / 2], order="F")
    features = np.repeat([phone_features(phone, "ipa") for phone in phones], 2, axis=0)[1:-1]
    centres = np.arange(int(edges[-1])) + 0.5
    scores = np.column_stack([np.interp(centres, times, column) for column in features.T])
    scores = np.clip(scores * random.uniform(0.88, 0.92) + abs(random.normal(0, noise, scores.shape)), 0, 1)
    scores[:, COLUMN["manner_stop"]] *= plosives
    return Reading((np.floor(scores * 256) / 256).astype(np.float32), np.array(onsets))


def toss_up_readings(text, count):
    """Healthy readers who each reach a plosive at about half of its places, by chance."""
    random = np.random.default_rng(0)
    readings = {
        f"s{seed:03}": read(text, seed, ramp_frames=random.uniform(3, 5)).scores for seed in range(count)
    }
    for scores in readings.values():
        knots = np.arange(0, len(scores) + 20, 20)
        strength = np.interp(np.arange(len(scores)), knots, random.uniform(0.2, 1, len(knots)))
        scores[:, COLUMN["manner_stop"]] *= strength
    return readings


def silence(frames):
    return np.tile(phone_features(SILENCE, "ipa") * 0.875, (frames, 1)).astype(np.float32)


def carried(onsets, source, target):
    """Onsets in seconds, taken from one recording's aligned frames to another's. NaN where unread."""
    read_ = np.flatnonzero(source >= 0)
    index = np.minimum(np.searchsorted(source[read_], np.round(np.nan_to_num(onsets) * 100)), len(read_) - 1)
    frames = target[..., read_[index]]
    return np.where((frames >= 0) & np.isfinite(onsets), frames / 100, np.nan)
