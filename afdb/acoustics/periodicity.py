"""Voice quality from one spectrum a frame, without a pitch tracker: quick, and defined for any voice."""

import numpy as np

from afdb.acoustics.spectrum import RATE
from afdb.acoustics.windows import hann, windowed_blocks

TRACKS = ("cpp", "periodicity_low", "periodicity_high", "pitch", "h1_h2", "tilt")

_WIDTH, _SIZE = 720, 1024
_LAGS = np.arange(RATE // 500, RATE // 60)
_HERTZ = np.fft.rfftfreq(_SIZE, 1 / RATE)
_LOW, _HIGH = (slice(*np.searchsorted(_HERTZ, edges)) for edges in ((60, 1000), (1000, 4000)))
# From a spectrum to its autocorrelation at the lags, and at one more on each side.
_COSINES = np.cos(2 * np.pi / RATE * np.outer(_HERTZ, np.r_[_LAGS[0] - 1 : _LAGS[-1] + 2])).astype(np.float32)
# Leaving out what lies above 5 kHz makes the cepstrum the same for most microphones and codecs.
_TAPER = np.clip((5000 - _HERTZ) / 1000, 0, 1).astype(np.float32)
_WINDOW = hann(_WIDTH)
_WINDOW_CORRELATION = np.fft.irfft(np.abs(np.fft.rfft(_WINDOW, _SIZE)) ** 2)
_LAG_GAIN = (_WINDOW_CORRELATION[0] / _WINDOW_CORRELATION[_LAGS]).astype(np.float32)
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


def periodicity(samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The track `periodicity_low` alone, in a third of the time."""
    blocks = (_correlations(_power(block), _LOW) for block in windowed_blocks(samples, frames, _WIDTH))
    return np.concatenate([np.empty(0), *(_best_lags(low)[1] for low in blocks)])


def _power(block: np.ndarray) -> np.ndarray:
    """Each row's spectrum, as a share of its peak."""
    # NumPy is quickest on rows of full length, and with a `norm`, which keeps single precision.
    padded = np.zeros((len(block), _SIZE), block.dtype)
    padded[:, :_WIDTH] = block
    power = np.square(np.abs(np.fft.rfft(padded, norm="ortho"))) + _TINY / _SIZE
    return power / power.max(axis=1, keepdims=True)


def _energy(power: np.ndarray, band: slice) -> np.ndarray:
    return power[:, band].sum(axis=1) + _TINY


def _correlations(power: np.ndarray, band: slice) -> np.ndarray:
    return power[:, band] @ _COSINES[band] / _energy(power, band)[:, None]


def _best_lags(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index in `_LAGS` of each row's period, and the periodicity there."""
    strengths = np.minimum(correlations[:, 1:-1] * _LAG_GAIN, 1)
    best = (strengths - _OCTAVE_COST).argmax(axis=1)
    return best, np.maximum(strengths[np.arange(len(best)), best], 0)


def _tracks(block: np.ndarray) -> np.ndarray:
    power = _power(block)
    level = 10 * np.log10(power + 1e-9)
    low, high = _correlations(power, _LOW), _correlations(power, _HIGH)[:, 1:-1] * _LAG_GAIN
    rows, (best, strength) = np.arange(len(block)), _best_lags(low)
    before, at, after = (low[rows, best + step] for step in range(3))
    offset = (before - after) / np.minimum(2 * (before - 2 * at + after), -_TINY)
    period = _LAGS[best] + np.clip(offset, -0.5, 0.5)
    near = np.clip(best[:, None] + np.arange(-2, 3), 0, len(_LAGS) - 1)
    first, second = (level[rows, np.rint(number * _SIZE / period).astype(int)] for number in (1, 2))
    return np.array(
        [
            _peak_prominence(level),
            strength,
            np.clip(high[rows[:, None], near].max(axis=1), 0, 1),
            12 * np.log2(RATE / 100 / period),
            first - second,
            10 * np.log10(_energy(power, _HIGH) / _energy(power, _LOW)),
        ]
    )


def _peak_prominence(level: np.ndarray) -> np.ndarray:
    """The height of the cepstrum's peak above its regression line (Hillenbrand's CPP)."""
    centred = level - (level @ _TAPER / _TAPER.sum())[:, None]
    cepstrum = np.square(np.fft.irfft(centred * _TAPER)[:, _LAGS[0] - 1 : _LAGS[-1] + 2])
    smoothed = 10 * np.log10(cepstrum[:, :-2] + cepstrum[:, 1:-1] + cepstrum[:, 2:] + _TINY)
    return (smoothed - smoothed @ _LINE_FIT @ _LINE.T).max(axis=1)
