"""Voice quality from one spectrum a frame, without a pitch tracker: quick, and defined for any voice."""

import numpy as np

from afdb.acoustics.spectrum import RATE
from afdb.acoustics.windows import hann, windowed_blocks

TRACKS = ("cpp", "periodicity_low", "periodicity_high", "pitch", "h1_h2", "tilt")

_WIDTH, _SIZE = 720, 1024
_LAGS = np.arange(RATE // 500, RATE // 60)
_HERTZ = np.fft.rfftfreq(_SIZE, 1 / RATE)
_BANDS = np.array([(_HERTZ > 60) & (_HERTZ < 1000), (_HERTZ >= 1000) & (_HERTZ < 4000)], dtype=np.float32)
# Leaving out what lies above 5 kHz makes the cepstrum the same for most microphones and codecs.
_TAPER = np.clip((5000 - _HERTZ) / 1000, 0, 1).astype(np.float32)
_WINDOW = hann(_WIDTH)
_WINDOW_CORRELATION = np.fft.irfft(np.abs(np.fft.rfft(_WINDOW, _SIZE)) ** 2)
_LAG_GAIN = _WINDOW_CORRELATION[0] / _WINDOW_CORRELATION[_LAGS]
# A periodic voice correlates as well at twice its period.
_OCTAVE_COST = (0.04 * np.log2(_LAGS)).astype(np.float32)
_LINE = np.column_stack([np.ones(len(_LAGS)), _LAGS]).astype(np.float32)
_LINE_FIT = np.linalg.pinv(_LINE).T
_TINY = 1e-20


def voice_tracks(samples: np.ndarray, frames: np.ndarray) -> dict[str, np.ndarray]:
    """`TRACKS` at some frames of 16 kHz samples. Gain changes none of them.

    `cpp` is the cepstral peak prominence, and `tilt` the level from 1 to 4 kHz against that below, in dB.
    The periodicities are those two bands' autocorrelations at the period, `pitch` is in semitones above
    100 Hz, and `h1_h2` is the first harmonic against the second, in dB.
    """
    blocks = [_tracks(block) for block in windowed_blocks(samples, frames, _WIDTH)]
    return dict(zip(TRACKS, np.hstack([np.empty((len(TRACKS), 0)), *blocks]), strict=True))


def _tracks(block: np.ndarray) -> np.ndarray:
    from scipy import fft

    power = np.square(np.abs(fft.rfft(block, _SIZE))) + _TINY
    power /= power.max(axis=1, keepdims=True)
    level = 10 * np.log10(power + 1e-9)
    correlations = fft.irfft(power * _BANDS[:, None])
    energies = correlations[..., 0] + _TINY
    low, high = correlations[..., _LAGS] * _LAG_GAIN / energies[..., None]
    rows, best = np.arange(len(block)), (np.minimum(low, 1) - _OCTAVE_COST).argmax(axis=1)
    before, at, after = (correlations[0, rows, _LAGS[best] + step] for step in (-1, 0, 1))
    offset = (before - after) / np.minimum(2 * (before - 2 * at + after), -_TINY)
    period = _LAGS[best] + np.clip(offset, -0.5, 0.5)
    near = np.clip(best[:, None] + np.arange(-2, 3), 0, len(_LAGS) - 1)
    first, second = (level[rows, np.rint(number * _SIZE / period).astype(int)] for number in (1, 2))
    return np.array(
        [
            _peak_prominence(level),
            np.clip(low[rows, best], 0, 1),
            np.clip(high[rows[:, None], near].max(axis=1), 0, 1),
            12 * np.log2(RATE / 100 / period),
            first - second,
            10 * np.log10(energies[1] / energies[0]),
        ]
    )


def _peak_prominence(level: np.ndarray) -> np.ndarray:
    """The height of the cepstrum's peak above its regression line (Hillenbrand's CPP)."""
    from scipy import fft

    centred = level - (level @ _TAPER / _TAPER.sum())[:, None]
    cepstrum = np.square(fft.irfft(centred * _TAPER)[:, _LAGS[0] - 1 : _LAGS[-1] + 2])
    smoothed = 10 * np.log10(cepstrum[:, :-2] + cepstrum[:, 1:-1] + cepstrum[:, 2:] + _TINY)
    return (smoothed - smoothed @ _LINE_FIT @ _LINE.T).max(axis=1)
