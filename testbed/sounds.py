"""Sounds whose measures are known."""

from collections.abc import Sequence

import numpy as np
from scipy import signal


def resonant_vowel(
    formants_hz: Sequence[float], pitch_hz: float = 120, seconds: float = 0.3, rate: int = 22050
) -> np.ndarray:
    """Glottal pulses through these resonances, with a little breath."""
    source = np.random.default_rng(0).normal(0, 0.002, round(seconds * rate))
    source[:: round(rate / pitch_hz)] += 1
    samples = signal.lfilter([1], [1, -0.97], source - source.mean())
    for hertz in formants_hz:
        pole = np.exp((-np.pi * (60 + hertz / 40) + 2j * np.pi * hertz) / rate)
        samples = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, samples)
    return 0.5 * samples / np.abs(samples).max()
