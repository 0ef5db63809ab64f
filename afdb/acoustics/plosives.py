"""A plosive's closure, burst and voice onset, found to the millisecond in and round its interval."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from afdb.acoustics.spectrum import RATE
from afdb.acoustics.windows import hann

Interval = tuple[float, float]

# Times in this module are whole milliseconds, which index the tracks.
_STEP = RATE // 1000
_BURST_WINDOW = 4 * _STEP
_BURST_BANDS = np.array([500, 1000, 1750, 2750, 4000, 5750, 7750]) * _BURST_WINDOW // RATE
# An aligner's boundaries may be off by this much.
_SLACK = 25
_BEFORE_BURST, _INTO_VOWEL = 12, 60
_LEAST_DIP_DB, _CLOSED_SHARE_OF_DIP = 10, 0.4
_LEAST_BURST_DB, _SURE_BURST_DB, _LONGEST_GAP = 5, 14, 60
_LONGEST_LEAD, _LONGEST_BREAK = 200, 35
_LEAD_BELOW_VOWEL_DB, _LEAD_PERIODICITY = 23, 0.75
_TINY = 1e-18
_MARGIN = 50
# The hum of voicing, the first formant, and hiss.
_VOICING_BANDS_HZ = np.array([(90, 500), (90, 900), (2500, 7000)])


class Plosive(NamedTuple):
    """What was found of one plosive. NaN is what it lacks."""

    closure_s: float = np.nan
    burst_s: float = np.nan
    vot_s: float = np.nan
    burst_db: float = np.nan


class OnsetRule(NamedTuple):
    """Voicing starts where the low band comes this near to the vowel's, less a share of any extra hiss."""

    below_vowel_db: float = 13
    hiss_weight: float = 0.3


def measure_plosive(
    samples: np.ndarray,
    plosive: Interval,
    *,
    after_pause: bool,
    sonorant: Interval | None,
    vowel: Interval | None,
    onset: OnsetRule = OnsetRule(),  # noqa: B008
) -> Plosive:
    """`sonorant` is the next sound, if that is one, and `vowel` the next vowel before any pause.

    `samples` are the whole recording at 16 kHz. Its gain changes nothing.
    """
    start, end = (min(round(1000 * seconds), len(samples) // _STEP) for seconds in plosive)
    origin = max(start - _MARGIN - (_LONGEST_LEAD if after_pause else _SLACK), 0)
    if end - max(start, 0) < _BEFORE_BURST:
        return Plosive()
    # Past the recording's end there is silence.
    near = np.zeros((end - origin + _SLACK + _INTO_VOWEL + _MARGIN) * _STEP, np.float32)
    heard = samples[origin * _STEP :][: len(near)]
    near[: len(heard)] = heard - heard.mean()
    start, end = max(start - origin, 0), end - origin
    first = max(start - _SLACK - _BEFORE_BURST, 0)
    bands = _bands(near, first, end + _SLACK + _BEFORE_BURST)
    burst = _burst(bands, (start - _SLACK if after_pause else start + 5) - first, end - first)
    # Silence before a plosive hides where its closure starts.
    closure_s = np.nan if after_pause else _closure(bands, start - first, end - first, burst) / 1000
    closure_s = min(closure_s, plosive[1] - plosive[0]) if closure_s > 0 else np.nan
    if burst is None:
        return Plosive(closure_s)
    burst += first
    vot = burst_db = np.nan
    if sonorant:
        limit = min(max(end, burst) + _INTO_VOWEL, round(1000 * sonorant[1]) - origin + _BEFORE_BURST)
        voicing = _Voicing(near)
        vot = voicing.lag(burst, limit, onset)
        if vot < _LONGEST_BREAK:
            vot = -voicing.lead(max(burst - _LONGEST_LEAD, 0) if after_pause else start, burst, limit) or vot
    burst += origin
    if vowel and len(inside := samples[round(vowel[0] * RATE) : round(vowel[1] * RATE)]):
        burst_db = _db(samples[burst * _STEP : (burst + 10) * _STEP].var()) - _db(inside.var())
    return Plosive(closure_s, burst / 1000, vot / 1000, float(burst_db))


class _Voicing:
    """The levels in some samples that tell whether the voice is on."""

    def __init__(self, samples: np.ndarray) -> None:
        size = 1 << (len(samples) - 1).bit_length()
        filtered = fft.irfft(fft.rfft(samples, size) * _voicing_filters(size))[:, : len(samples)]
        self._hum = filtered[0]
        hum, self._low, self._hiss = np.square(filtered).reshape(3, -1, _STEP).mean(axis=2)
        self._hum_db = _level(hum, 17)

    def lag(self, burst: int, limit: int, onset: OnsetRule) -> float:
        """The time from the burst to the voicing that follows it."""
        least = 4
        if limit <= burst + least:
            return np.nan
        # The closure stays out of the smoothing, or its hum would pass for voicing.
        low, hiss = (_level(power[burst : limit + 6], 13)[least:-6] for power in (self._low, self._hiss))
        vowel = low.argmax()
        extra_hiss = np.maximum(hiss - low - (hiss - low)[vowel], 0)
        voicing = low - low[vowel] + onset.below_vowel_db - onset.hiss_weight * extra_hiss
        return least + _turn(np.clip(voicing[: vowel + 1], -4, 4))

    def lead(self, began: int, burst: int, limit: int) -> int:
        """For how long voicing has gone on at the burst: 0 if there is none, or it has died away."""
        stretch = self._hum[max(burst - 34, 0) * _STEP : (burst - 2) * _STEP : 4]
        voiced = self._hum_db[began : burst - 8] > self._hum_db[burst:limit].max() - _LEAD_BELOW_VOWEL_DB
        if not (len(voiced) and voiced[-7:].all() and _periodicity(stretch) > _LEAD_PERIODICITY):
            return 0
        return 8 + int(voiced[::-1].cumprod().sum())


def _bands(samples: np.ndarray, first: int, end: int) -> np.ndarray:
    """Power in 4 ms windows, centred on each millisecond from `first` up to `end`: (milliseconds, bands)."""
    # Differencing weakens the hum of a voiced closure, and strengthens the burst.
    slope = np.concatenate([np.zeros(_BURST_WINDOW // 2 + 1, np.float32), samples[1:] - samples[:-1]])
    windows = np.lib.stride_tricks.sliding_window_view(slope, _BURST_WINDOW)[::_STEP][first:end]
    power = np.square(np.abs(fft.rfft(windows * _window(_BURST_WINDOW))), dtype=np.float64)
    bands = np.add.reduceat(power, _BURST_BANDS, axis=1)[:, :-1]
    return bands + bands.max() * 1e-7


def _burst(bands: np.ndarray, earliest: int, end: int) -> int | None:
    """The sharpest rise out of quiet. A vowel's onset after a fricative, or a slow opening, is none."""
    times = np.arange(max(earliest, _BEFORE_BURST), end + _SLACK)
    totals = np.vstack([np.zeros(bands.shape[1]), bands.cumsum(axis=0)])
    after, before = (_db((totals[times + b] - totals[times + a]) / (b - a)) for a, b in ((0, 4), (-10, -2)))
    rise = 0.6 * (after - before).mean(axis=1) + 0.4 * (after - before).max(axis=1)
    best = times[(rise - 0.5 * before.mean(axis=1) - 0.1 * np.maximum(times - end, 0)).argmax()]
    # If the release dies down before the vowel starts, that start may be the sharper rise of the two.
    earlier = (
        (best - _LONGEST_GAP <= times) & (times < best - 8) & ((after - before).mean(axis=1) > _SURE_BURST_DB)
    )
    if earlier.any():
        best = times[earlier.argmax() + rise[earlier.argmax() :][:5].argmax()]
    burst = int(best - 2 + np.diff(_db(bands[best - 3 : best + 4]).mean(axis=1)).argmax())
    quiet = bands[max(burst - _BEFORE_BURST, 0) : burst - 2].max(axis=0)
    step = _db(bands[burst : burst + 3].mean(axis=0)) - _db(quiet)
    return burst if step.mean() > _LEAST_BURST_DB else None


def _closure(bands: np.ndarray, start: int, end: int, burst: int | None) -> float:
    """The time from the fall in level to the burst, or else to the rise. NaN without a clear dip."""
    level = _level(bands.sum(axis=1), 9)
    release = end if burst is None else burst
    deepest = start + int(level[start : max(release, start + 1)].argmin())
    peak = int(level[: deepest + 1].argmax())
    fall, rise = level[peak] - level[deepest], level[deepest:].max() - level[deepest]
    # After another plosive the level is low already, and then the burst proves the closure.
    if (_dip(bands, deepest) if burst is None else max(fall, rise)) < _LEAST_DIP_DB:
        return np.nan
    closed = level[peak:deepest] < level[peak] - _CLOSED_SHARE_OF_DIP * fall
    began = peak + _turn(np.where(closed, 1, -1)) if fall >= _LEAST_DIP_DB else start
    if burst is None:
        release = deepest + int((level[deepest:] > level[deepest] + rise / 2).argmax())
    return release - max(began, start)


def _dip(bands: np.ndarray, time: int) -> float:
    """The depth below the lower side, smoothed enough that the lull between two glottal pulses is none."""
    level = _level(bands.sum(axis=1), 21)
    return min(level[: time + 1].max(), level[time:].max()) - level[time]


def _turn(evidence: np.ndarray) -> int:
    """The index that best parts negative evidence before it from positive evidence after it."""
    return int(np.cumsum(np.r_[0, evidence]).argmin())


def _periodicity(stretch: np.ndarray) -> float:
    """The highest autocorrelation of 4 kHz samples for a pitch from 70 to 400 Hz."""
    pairs = [(stretch[lag:], stretch[:-lag]) for lag in range(10, min(58, len(stretch) // 2))]
    return max((a @ b / np.sqrt((a @ a) * (b @ b) + _TINY) for a, b in pairs), default=0)


@cache
def _voicing_filters(size: int) -> np.ndarray:
    """The gains of third-order Butterworth band-passes, run forward and back: (bands, FFT bins)."""
    hertz, (low, high) = fft.rfftfreq(size, 1 / RATE) + 1e-3, _VOICING_BANDS_HZ.T[..., None]
    return (1 / (1 + ((hertz**2 - low * high) / (hertz * (high - low))) ** 6)).astype(np.float32)


def _level(power: np.ndarray, width: int) -> np.ndarray:
    """Smoothed over an odd number of milliseconds."""
    return _db(np.convolve(power, _window(width))[width // 2 :][: len(power)])


@cache
def _window(width: int) -> np.ndarray:
    return hann(width) / hann(width).sum()


def _db(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 0) + _TINY)
