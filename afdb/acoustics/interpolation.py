"""Values between samples, as Praat finds them. Its numbers rest on this filter, so no other will do."""

from math import gcd

import numpy as np
from scipy import fft

_DEPTH, _MARGIN = 50, 1000


def sinc_weights(place: np.ndarray, samples: np.ndarray, depth: np.ndarray | int) -> np.ndarray:
    """The weight of each of the `samples` at a `place` between them, from `depth` samples on each side."""
    away = np.abs(samples - place)
    reach = np.where(samples <= place, depth + place % 1, depth + 1 - place % 1)
    sinc = np.sinc(away) * np.cos(np.pi / 2 * np.minimum(away / reach, 1)) ** 2
    # With one or two samples to spare, a line or a cubic stands in for it.
    line = np.maximum(1 - away, 0)
    cubic = (1 - away) * np.where(away < 1, 1 + away - 1.5 * away**2, np.maximum(2 - away, 0) ** 2 / 2)
    return np.where(depth == 1, line, np.where(depth == 2, cubic, sinc))


def resampled(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """What Praat's `Resample` gives, in a quarter of its time. Old and new samples share their middle."""
    samples = samples.astype(np.float64)
    if new_rate == rate:
        return samples
    if new_rate < rate:
        size = 1 << (len(samples) + 2 * _MARGIN - 1).bit_length()
        spectrum = fft.rfft(np.pad(samples, (_MARGIN, 0)), size)
        spectrum.view(np.float64)[int(new_rate / rate * size) - 1 :] = 0
        samples = fft.irfft(spectrum)[_MARGIN : _MARGIN + len(samples)]
    count = int(len(samples) * new_rate / rate + 0.5)
    # The weights repeat after `phases` new samples, which span `stride` old ones.
    phases, stride = new_rate // gcd(rate, new_rate), rate // gcd(rate, new_rate)
    places = (len(samples) - 1) / 2 + (np.arange(min(phases, count)) - (count - 1) / 2) * rate / new_rate
    weights = sinc_weights(places[:, None] % 1, np.arange(1 - _DEPTH, _DEPTH + 1), _DEPTH)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _DEPTH), 2 * _DEPTH)
    result = np.empty(count)
    for phase, left in enumerate(np.floor(places).astype(int)):
        own = result[phase::phases]
        own[:] = np.vecdot(windows[left + 1 :: stride][: len(own)], weights[phase])
    return result
