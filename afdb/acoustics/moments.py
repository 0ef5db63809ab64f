"""The spectral moments of a fricative, and how far up a recording's spectrum reaches."""

from typing import NamedTuple

import numpy as np
from scipy import fft

# Above the hum of voicing, and within reach of a recording at 16 kHz.
BAND_HZ = (500, 7500)

_LEAST_SAMPLES = 32
_CLIFF_DB, _CLIFF_HZ = 25, 500
_MOST_WINDOWS = 500


class Moments(NamedTuple):
    """Of the power spectrum, as Praat defines them: the kurtosis of a normal curve is 0."""

    centre_of_gravity_hz: float = np.nan
    spread_hz: float = np.nan
    skewness: float = np.nan
    kurtosis: float = np.nan


def moments(samples: np.ndarray, rate: int, start_s: float, end_s: float) -> Moments:
    """Those of the middle half of an interval under a Hann window, within `BAND_HZ`."""
    quarter = (end_s - start_s) / 4
    first, last = np.ceil((start_s + quarter) * rate - 0.5), np.floor((end_s - quarter) * rate - 0.5)
    part = samples[max(int(first), 0) : max(int(last) + 1, 0)].astype(np.float64)
    if len(part) < _LEAST_SAMPLES or not part.any():
        return Moments()
    size = 1 << (len(part) - 1).bit_length()
    window = np.sin(np.pi * np.arange(1, len(part) + 1) / len(part)) ** 2
    hertz = fft.rfftfreq(size, 1 / rate)
    power = np.square(np.abs(fft.rfft(part * window, size))) * ((hertz >= BAND_HZ[0]) & (hertz <= BAND_HZ[1]))
    power /= power.sum()
    centre = power @ hertz
    second, third, fourth = (power @ (hertz - centre) ** order for order in (2, 3, 4))
    return Moments(centre, second**0.5, third / second**1.5, fourth / second**2 - 3)


def band_edge_hz(samples: np.ndarray, rate: int) -> float:
    """Half the sample rate, or the frequency at which a telephone line or a codec has cut the sound off.

    A dull voice fades gradually, and has no such edge.
    """
    size = rate // 50
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    if not len(windows):
        return rate / 2
    windows = windows[:: -(-len(windows) // _MOST_WINDOWS)]
    power = np.square(np.abs(fft.rfft(windows * np.hanning(size) ** 2))).mean(axis=0)
    level, hertz = 10 * np.log10(power + 1e-30), fft.rfftfreq(size, 1 / rate)
    above = np.maximum.accumulate(level[::-1])[::-1]
    reach = round(_CLIFF_HZ / hertz[1])
    drop = np.where(hertz[:-reach] >= 2500, above[:-reach] - above[reach:], 0)
    if not (cliffs := np.flatnonzero(drop > _CLIFF_DB)).size:
        return rate / 2
    return float(hertz[np.flatnonzero(above > above[cliffs[0]] - _CLIFF_DB / 2)[-1]])
