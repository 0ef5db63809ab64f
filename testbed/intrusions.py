"""Coughs, rustle, beeps, tunes and other people's talk, added to a recording at known times."""

from collections.abc import Sequence

import numpy as np
from scipy import signal


def cough(rate: int, seconds: float = 0.3, seed: int = 0) -> np.ndarray:
    """A burst of noise that starts at once and dies away, with a peak of 1."""
    times = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).normal(size=len(times))
    sound = signal.sosfilt(signal.butter(2, (200, 3000), "bandpass", fs=rate, output="sos"), noise)
    sound *= np.minimum(times / 0.01, 1) * np.exp(-2.5 * times / seconds)
    return sound / abs(sound).max()


def beep(rate: int, seconds: float = 0.5, hertz: float = 1000) -> np.ndarray:
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def click(rate: int, seconds: float = 0.002) -> np.ndarray:
    times = np.arange(round(seconds * rate)) / rate
    return np.cos(2 * np.pi * 1500 * times) * np.exp(-3 * times / seconds)


def rustle(rate: int, seconds: float = 2.0, seed: int = 0) -> np.ndarray:
    """Paper: a hiss that swells a few times a second, full of crackles."""
    random, count = np.random.default_rng(seed), round(seconds * rate)
    snaps = (random.random(count) < random.uniform(30, 150) / rate) * random.exponential(size=count)
    crackles = signal.lfilter([1], [1, -np.exp(-1 / (0.004 * rate))], snaps)
    swells = np.interp(np.arange(count), np.linspace(0, count, 12), random.uniform(0.3, 1, 12))
    sound = random.normal(size=count) * (crackles + 0.3) * swells
    return signal.sosfilt(signal.butter(2, random.uniform(800, 2500), "high", fs=rate, output="sos"), sound)


def cleared_throat(rate: int, seconds: float = 0.9, seed: int = 0) -> np.ndarray:
    """Two low rasps: uneven pulses and noise."""
    random, count = np.random.default_rng(seed), round(seconds * rate)
    source = random.normal(0, 0.08, count)
    pulses = np.cumsum(random.uniform(0.006, 0.02, 400) * rate).astype(int)
    source[pulses[pulses < count]] += random.uniform(0.4, 1.6, (pulses < count).sum())
    band = signal.butter(2, (120, random.uniform(700, 1600)), "bandpass", fs=rate, output="sos")
    return signal.sosfilt(band, source) * abs(np.sin(np.linspace(0, 2 * np.pi, count))) ** 0.7


def tune(rate: int, pitches: Sequence[float], note_s: float, fading: float = 1.0) -> np.ndarray:
    """Pure notes, each of which dies away to `fading`."""
    envelope = np.geomspace(1, fading, round(note_s * rate))
    return np.concatenate([beep(rate, note_s, hertz) * envelope for hertz in pitches])


def buzz(rate: int, seconds: float, hertz: float = 130) -> np.ndarray:
    wave = signal.sawtooth(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)
    return signal.sosfilt(signal.butter(4, 2500, fs=rate, output="sos"), wave)


def at_peak(sound: np.ndarray, speech: np.ndarray, decibels: float) -> np.ndarray:
    """A sound whose peak lies this far above the speech's."""
    return sound * abs(speech).max() / abs(sound).max() * 10 ** (decibels / 20)


def inserted(speech: np.ndarray, sound: np.ndarray, at: int) -> np.ndarray:
    return np.concatenate([speech[:at], sound, speech[at:]]).astype(np.float32)


def mixed(speech: np.ndarray, sound: np.ndarray, at: int) -> np.ndarray:
    result = speech.astype(np.float32)
    result[at : at + len(sound)] += sound[: len(speech) - at]
    return result
