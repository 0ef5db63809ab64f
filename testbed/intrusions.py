"""Coughs, beeps, clicks and other people's talk, added to a recording at known times."""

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


def at_peak(sound: np.ndarray, speech: np.ndarray, decibels: float) -> np.ndarray:
    """A sound whose peak lies this far above the speech's."""
    return sound * abs(speech).max() / abs(sound).max() * 10 ** (decibels / 20)


def inserted(speech: np.ndarray, sound: np.ndarray, at: int) -> np.ndarray:
    return np.concatenate([speech[:at], sound, speech[at:]]).astype(np.float32)


def mixed(speech: np.ndarray, sound: np.ndarray, at: int) -> np.ndarray:
    result = speech.astype(np.float32)
    result[at : at + len(sound)] += sound[: len(speech) - at]
    return result
