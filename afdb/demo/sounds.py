"""Sounds that eSpeak NG cannot make: a held vowel and a cough. Each has unit power, at 16 kHz."""

from collections.abc import Sequence

import numpy as np

from afdb.acoustics.spectrum import RATE

# Each formant's frequency and bandwidth.
_OPEN_VOWEL = ((750, 90), (1250, 100), (2600, 150), (3500, 200), (4500, 250))
_THROAT = ((600, 500), (1700, 700))


def resonated(source: np.ndarray, formants: Sequence[tuple[float, float]]) -> np.ndarray:
    """A sound after it has passed through formants."""
    size = len(source) + RATE // 10
    spectrum, delay = np.fft.rfft(source, size), np.exp(-2j * np.pi * np.fft.rfftfreq(size))
    for hertz, width in formants:
        pole = np.exp(np.pi * (2j * hertz - width) / RATE)
        spectrum /= (1 - pole * delay) * (1 - pole.conjugate() * delay)
    sound = np.fft.irfft(spectrum, size)[: len(source)]
    return sound / sound.std()


def held_vowel(
    seconds: float, rng: np.random.Generator, pitch_hz: float = 120, hnr_db: float = 25
) -> np.ndarray:
    """An /a/ with a little vibrato, and with breath noise `hnr_db` under its voice."""
    time = np.arange(round(seconds * RATE)) / RATE
    cycles = np.cumsum(pitch_hz * (1 + 0.005 * np.sin(2 * np.pi * 5 * time))) / RATE
    phases = np.linspace(0, 1, 2049)
    cycle = sum(np.sin(2 * np.pi * number * phases) / number for number in range(1, int(5000 / pitch_hz)))
    voice = resonated(np.interp(cycles % 1, phases, cycle), _OPEN_VOWEL)
    return voice + resonated(rng.normal(size=len(time)), _OPEN_VOWEL) * 10 ** (-hnr_db / 20)


def cough(rng: np.random.Generator) -> np.ndarray:
    """0.3 s of noise that starts at once and dies away."""
    time = np.arange(round(0.3 * RATE)) / RATE
    return resonated(rng.normal(size=len(time)) * np.exp(-time / 0.15), _THROAT)
