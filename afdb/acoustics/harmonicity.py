"""The harmonics-to-noise ratio of Boersma (1993), as Praat's `To Harmonicity (cc)` gives it by default.

Praat sums every product and refines every peak, which takes ten times as long.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy import fft

from afdb.acoustics.interpolation import sinc_weights
from afdb.acoustics.praat import Analysis, Track, frame_centres

_STEP_S, _FLOOR_HZ, _SILENCE = 0.01, 75, 0.1
_BLOCK_FRAMES = 256
_PEAKS, _STEPS_A_SAMPLE = 6, 8


def hnr(samples: np.ndarray, rate: int) -> Analysis:
    """The mean over the frames that are not silent, and the track."""
    track = harmonicity(samples, rate)
    return Analysis({"hnr_db": track.mean()}, {"hnr_db": track.at(frame_centres(samples, rate))})


def harmonicity(samples: np.ndarray, rate: int, only_at: np.ndarray | None = None) -> Track:
    """In dB, on Praat's own frames. NaN in silence, and in frames that the times `only_at` do not need."""
    track = Track.centred(len(samples) / rate, 2 / _FLOOR_HZ, _STEP_S)
    samples = samples.astype(np.float64)
    peak = np.abs(samples - samples.mean()).max() + 1e-30
    padded = np.pad(samples, (0, rate // _FLOOR_HZ))
    frames = np.arange(len(track.values)) if only_at is None else track.frames_round(only_at)
    for block in np.split(frames, range(_BLOCK_FRAMES, len(frames), _BLOCK_FRAMES)):
        strength = np.clip(_strength(padded, rate, track.first_s + _STEP_S * block, peak), 1e-15, 1 - 1e-15)
        track.values[block] = 10 * np.log10(strength / (1 - strength))
    return track


def _strength(samples: np.ndarray, rate: int, times: np.ndarray, peak: float) -> np.ndarray:
    """The highest correlation of one longest period with a later one."""
    period = rate // _FLOOR_HZ
    width = (period // 2 - 1) * 2
    stretches = np.lib.stride_tricks.sliding_window_view(samples, 2 * period)
    centred = stretches[_sample_at(times, rate) + 1 - period]
    means = centred.mean(axis=1, keepdims=True)
    loudness = np.abs(centred[:, period - width // 2 : period + width // 2] - means).max(axis=1) / peak
    # A quiet frame needs a stronger period to count as voiced.
    needed = np.maximum(2 - loudness / _SILENCE, 0)
    audible = needed < 1
    starts = np.maximum(_sample_at(times[audible] - 1 / _FLOOR_HZ, rate), 0)
    strength = np.zeros(len(times))
    strength[audible] = _highest_peak(_correlations(stretches[starts, : 2 * width] - means[audible], width))
    return np.where(strength > needed, strength, np.nan)


def _sample_at(times: np.ndarray, rate: int) -> np.ndarray:
    """The last sample whose centre lies at or before each time."""
    return np.floor((times - 0.5 / rate) / (1 / rate) + 1).astype(int) - 1


def _correlations(spans: np.ndarray, width: int) -> np.ndarray:
    """Of each span's first half with the stretches 0 to `width` samples later: (frames, width + 1)."""
    size = fft.next_fast_len(2 * width, real=True)
    products = fft.irfft(fft.rfft(spans, size) * fft.rfft(spans[:, :width], size).conj(), size)
    totals = np.pad(np.square(spans).cumsum(axis=1), ((0, 0), (1, 0)))
    energies = totals[:, width:] - totals[:, : width + 1]
    return products[:, : width + 1] / np.sqrt(np.maximum(energies[:, :1] * energies, 1e-30))


def _highest_peak(correlations: np.ndarray) -> np.ndarray:
    """Each row's highest maximum between the samples. Short windows can pass 1, which is mirrored."""
    before, at, after = correlations[:, 1:-2], correlations[:, 2:-1], correlations[:, 3:]
    # Rounding errors must not make peaks in the constant correlation of digital silence.
    rough = np.where((at > 0) & (at > before + 1e-9) & (at >= after), _apex(before, at, after), 0)
    chosen = np.argpartition(-rough, _PEAKS, axis=1)[:, :_PEAKS]
    real = np.take_along_axis(rough, chosen, axis=1) > 0
    weights = _interpolators(correlations.shape[1] - 1)
    fine = np.zeros((*chosen.shape, 2 * _STEPS_A_SAMPLE + 1))
    # The peaks at one lag share their weights, so they are refined together.
    rows, peaks = np.array(np.nonzero(real))[:, np.argsort(chosen[real])]
    lags, starts = np.unique(chosen[rows, peaks], return_index=True)
    refined = np.empty((len(rows), fine.shape[2]))
    for lag, (start, end) in zip(lags.tolist(), pairwise([*starts.tolist(), len(rows)]), strict=True):
        first = (lag + 1) * _STEPS_A_SAMPLE
        np.dot(
            correlations[rows[start:end]], weights[first : first + fine.shape[2]].T, out=refined[start:end]
        )
    fine[rows, peaks] = refined
    top = fine[..., 1:-1].argmax(axis=2)[..., None]
    heights = _apex(*(np.take_along_axis(fine, top + step, axis=2)[..., 0] for step in range(3)))
    return np.minimum(heights, 1 / np.maximum(heights, 1)).max(axis=1, initial=0)


def _apex(before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The top of the parabola through three points, no further out than the outer ones."""
    slope, bend = (after - before) / 2, np.maximum(2 * at - before - after, 1e-30)
    offset = np.clip(slope / bend, -1, 1)
    return at + offset * (slope - bend * offset / 2)


@cache
def _interpolators(width: int) -> np.ndarray:
    """Windowed sinc weights of the lags 0 to `width`, for every fine lag: (fine lags, width + 1)."""
    fine = np.arange(width * _STEPS_A_SAMPLE + 1)[:, None] / _STEPS_A_SAMPLE
    depth = np.clip(width - np.floor(fine), 1, 700)

    # A negative lag has the correlation of the positive one.
    lags = np.arange(width + 1)
    return sinc_weights(fine, lags, depth) + sinc_weights(fine, -lags, depth) * (lags > 0)
