"""Syllables as swells of loudness, and how alike they sound. No phone needs to be recognised."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from afdb.acoustics.periodicity import periodicity
from afdb.acoustics.spectrum import HOP, RATE, cosine_basis, mel_filters
from afdb.acoustics.windows import windowed_blocks

SHORTEST_TRAIN = 4

_DECIMATION = 4
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
_BAND_WINDOW = 512
_OTHER_BANDS_HZ = np.array([(80, 8000), (80, 500), (500, 1000), (1000, 2000), (2000, 4000)])
_BANDS = 16
_FILTERS = mel_filters(_BANDS, 250, 3700)
_SHAPE = cosine_basis(_BANDS, 7)[:, 1:] / np.sqrt(_BANDS)

# Levels are in dB. A syllable is no further under the usual one, and parted from the next by this dip.
_FAINTEST_DB, _PLAIN_DIP_DB = 22, 1.0
# A swell with less than this share of a doubtful dip is none, however well it fits the rhythm.
_HOPELESS = 0.35
# A swell with this share of the usual dip, or of the usual size, is as likely a syllable as not.
_DOUBTFUL_DIP, _DOUBTFUL_SIZE, _DEEP_DB, _AMPLE_DIP_DB = 0.3, 0.14, 8, 14
# In the evidence's units: an interval of twice or half the period, and the most that any interval costs.
_OCTAVE_COST, _BREAK_COST = 2.0, 2.0
# An aspiration has this much less periodicity than its vowel, and dips this much less before it.
_LESS_VOICE, _LESS_DIP_DB = 0.15, 1
# A speaker changes pace, so the period is the median of this many intervals on each side.
_NEARBY = 8
# A breath makes an interval this many times the usual one, and this many frames longer.
_BREATH_RATIO, _BREATH_FRAMES = 2.2, 25


def vowel_level(samples: np.ndarray) -> np.ndarray:
    """Each frame's level in dB from about 300 to 2,000 Hz, where vowels are loud and consonants are not."""
    whole = samples[: len(samples) // HOP * HOP]
    low = whole.reshape(-1, _DECIMATION) @ np.ones(_DECIMATION, samples.dtype)
    band = np.diff(low, prepend=low[:1]).reshape(-1, HOP // _DECIMATION)
    return _smooth_level(np.einsum("ij,ij->i", band, band))


def band_levels(samples: np.ndarray) -> list[np.ndarray]:
    """The same in each of some other bands."""
    hertz = np.fft.rfftfreq(_BAND_WINDOW, 1 / RATE)[:, None]
    bands = (hertz >= _OTHER_BANDS_HZ[:, 0]) & (hertz < _OTHER_BANDS_HZ[:, 1])
    blocks = windowed_blocks(samples, np.arange(len(samples) // HOP), _BAND_WINDOW)
    powers = np.concatenate([np.abs(np.fft.rfft(block)) ** 2 @ bands for block in blocks])
    return [_smooth_level(power) for power in powers.T]


def _smooth_level(power: np.ndarray) -> np.ndarray:
    power = np.pad(power, len(_SMOOTHING) // 2, "edge")
    return 10 * np.log10(np.convolve(power, _SMOOTHING, "valid") + 1e-20)


def usual_level(level: np.ndarray) -> float:
    """The level of the vowels, however much silence there is."""
    return _weighted_median(level, 10 ** (level / 10))


def timbres(samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The spectrum's shape at some frames, (frames, 6). A distance between two is in dB."""
    blocks = [np.abs(np.fft.rfft(block)) ** 2 @ _FILTERS for block in windowed_blocks(samples, frames, 512)]
    power = np.concatenate([np.empty((0, _BANDS)), *blocks]) + 1e-20
    return 10 * np.log10(power / power.max(axis=1, keepdims=True) + 3e-4) @ _SHAPE


@dataclass(frozen=True)
class Train:
    """Syllables on one breath: the frames of their `peaks` and of their vowels' `onsets` (fractional).

    `dips_db` says how far the level falls between each and the next. `variety_db` is the usual distance of
    a vowel from the same one of the next repetition: small in /pataka/, and large in speech.
    """

    peaks: np.ndarray
    onsets: np.ndarray
    dips_db: np.ndarray
    variety_db: float

    @cached_property
    def unevenness(self) -> float:
        """How much an interval usually differs from the same one of the next repetition, as a log ratio."""
        return _variety(np.log(np.diff(self.onsets))[:, None])


def find_trains(samples: np.ndarray, level: np.ndarray, peaks: np.ndarray, aside: np.ndarray) -> list[Train]:
    """The runs of `SHORTEST_TRAIN` syllables or more. One ends at a breath, and at what is `aside`."""
    if len(peaks) < SHORTEST_TRAIN:
        return []
    troughs = _troughs(level, peaks)
    amplitude = 10 ** (level / 20)
    onsets = troughs[:-1] + np.array(
        [_onset(amplitude[trough : peak + 1].tolist()) for trough, peak in zip(troughs, peaks, strict=False)]
    )
    dips = dips_between(level, peaks)
    vowels = timbres(samples, _centres(level, troughs))
    intervals = np.diff(onsets)
    usual = np.median(intervals)
    broken = (intervals > max(_BREATH_RATIO * usual, usual + _BREATH_FRAMES)) | (
        np.diff(np.cumsum(aside)[peaks]) > 0
    )
    trains = []
    for first, end in pairwise([0, *np.flatnonzero(broken) + 1, len(peaks)]):
        # What is set aside may have taken the start of the syllable after it.
        start = first + aside[troughs[first] : peaks[first] + 1].any()
        if end - start >= SHORTEST_TRAIN:
            own = slice(start, end)
            trains.append(Train(peaks[own], onsets[own], dips[start : end - 1], _variety(vowels[own])))
    return trains


def dips_between(level: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """How far the level falls between each peak and the next."""
    return np.minimum(level[peaks[:-1]], level[peaks[1:]]) - level[_troughs(level, peaks)[1:-1]]


def interval_cv(trains: list[Train]) -> float:
    """The intervals' coefficient of variation. Each breath may have its own pace."""
    intervals = [np.diff(train.onsets) for train in trains]
    return float(np.concatenate([each / each.mean() for each in intervals]).std(ddof=1))


def find_syllables(samples: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The frames at which syllables peak.

    A burst, or a wobble in a vowel, makes a swell too, and a weak closure hardly parts two. So each swell is
    judged against the speaker's usual one, and where that leaves doubt the rhythm decides.
    """
    floor = usual_level(level) - _FAINTEST_DB
    peaks, dips = _swells(np.maximum(level, floor - _AMPLE_DIP_DB))
    peaks, dips = peaks[level[peaks] > floor], dips[level[peaks] > floor]
    if (plain := dips[dips >= _PLAIN_DIP_DB]).size < SHORTEST_TRAIN:
        return peaks[dips >= _PLAIN_DIP_DB]
    # Wobbles may outnumber the closures, and one good closure in three must not hide the two weak ones.
    usual_dip = min(max(np.median(plain), min(np.quantile(plain, 0.85), _DEEP_DB)), _AMPLE_DIP_DB)
    depths = dips / max(_DOUBTFUL_DIP * usual_dip, _PLAIN_DIP_DB)
    peaks, depths = peaks[depths > _HOPELESS], depths[depths > _HOPELESS]
    amplitude = 10 ** (level / 20) * (level > floor)
    sizes, deep = _sums(amplitude, _troughs(level, peaks)), depths >= 1
    # A swell keeps its size beside the doubtful ones that might split it.
    sizes[deep] = _sums(amplitude, _troughs(level, peaks[deep]))
    evidence = np.log2(np.minimum(depths, sizes / (_DOUBTFUL_SIZE * _weighted_median(sizes, sizes))))
    evidence[np.flatnonzero(deep)[_are_aspirations(samples, level, peaks[deep])]] = -1
    if (evidence > 0).sum() < SHORTEST_TRAIN:
        return peaks[evidence > 0]
    centres = _centres(level, _troughs(level, peaks))
    sure = centres[evidence > 0]
    nearby = sliding_window_view(np.pad(np.diff(sure), _NEARBY, "symmetric"), 2 * _NEARBY + 1)
    periods = np.interp(centres, sure[1:], np.median(nearby, axis=1))
    return peaks[_in_rhythm(centres.tolist(), evidence.tolist(), periods.tolist())]


def _are_aspirations(samples: np.ndarray, level: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """One can be as loud as its vowel. But it follows a closure, and leads into a swell with more voice."""
    rises = np.diff(level[_troughs(level, peaks)])
    return (np.diff(periodicity(samples, peaks), append=0) > _LESS_VOICE) & (rises > _LESS_DIP_DB)


def _swells(level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The peaks, and how far the level falls before it rises above each, on the side where that is less."""
    padded = np.pad(level, 1, constant_values=level.min())
    slope = np.diff(padded)
    peaks = np.flatnonzero((slope[:-1] > 0) & (slope[1:] <= 0))
    if not len(peaks):
        return peaks, np.empty(0)
    heights, lows = level[peaks].tolist(), np.minimum.reduceat(padded, np.r_[0, peaks + 1]).tolist()
    dips = np.minimum(_falls(heights, lows[:-1]), _falls(heights[::-1], lows[:0:-1])[::-1])
    return peaks, dips


def _falls(heights: list[float], lows_before: list[float]) -> list[float]:
    """For each peak, its height above the lowest point since the last higher peak."""
    higher: list[tuple[float, float]] = []
    falls = []
    for height, low in zip(heights, lows_before, strict=True):
        lowest = low
        while higher and higher[-1][0] < height:
            lowest = min(lowest, higher.pop()[1])
        higher.append((height, lowest))
        falls.append(height - lowest)
    return falls


def _in_rhythm(times: list[int], evidence: list[float], periods: list[float]) -> list[int]:
    """The swells with the most evidence in all, less a cost for each interval that is off the period."""
    totals, previous = [0.0] * len(times), [0] * len(times)
    best = (-np.inf, -1)
    for at, time in enumerate(times):
        options = [(0.0, -1), (best[0] - _BREAK_COST, best[1])]
        for earlier in range(max(at - 4, 0), at):
            cost = _OCTAVE_COST * math.log2(max(time - times[earlier], 1) / max(periods[at], 1)) ** 2
            options.append((totals[earlier] - min(cost, _BREAK_COST), earlier))
        total, previous[at] = max(options)
        totals[at] = total + evidence[at]
        best = max(best, (totals[at], at))
    chosen = [best[1]]
    while previous[chosen[-1]] >= 0:
        chosen.append(previous[chosen[-1]])
    return chosen[::-1]


def _troughs(level: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """The quietest frame before, between and after the peaks."""
    edges = [max(peaks[0] - _BREATH_FRAMES, 0), *peaks, peaks[-1] + _BREATH_FRAMES]
    return np.array([first + level[first : end + 1].argmin() for first, end in pairwise(edges)])


def _sums(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.diff(np.cumsum(values)[edges]) + 1e-20


def _centres(level: np.ndarray, troughs: np.ndarray) -> np.ndarray:
    """The frame that halves the energy between each trough and the next."""
    energy = np.cumsum(10 ** (level / 10))
    return np.searchsorted(energy, (energy[troughs[:-1]] + energy[troughs[1:]]) / 2)


def _onset(rise: list[float]) -> float:
    """Where the amplitudes from a trough to a peak last rise through half of their way."""
    half = (rise[0] + rise[-1]) / 2
    for at, (under, over) in reversed(list(enumerate(pairwise(rise)))):
        if under <= half:
            return at + ((half - under) / (over - under) if over > half else 1)
    return 0


def _variety(rows: np.ndarray) -> float:
    """The median distance between repetitions, which have one, two or three rows."""
    lags = range(1, min(max(len(rows) - 3, 1), 3) + 1)
    return min(median(np.linalg.norm(rows[lag:] - rows[:-lag], axis=1).tolist()) for lag in lags)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
