"""The closure of a plosive: the dip in level between the sound before it and its release."""

import numpy as np

from afdb.acoustics.spectrum import RATE

_STEP = RATE // 1000
_SMOOTHING_MS = 10
_MARGIN_MS = 30
_LEAST_DIP_DB = 10


def closure_duration(samples: np.ndarray, start_s: float, end_s: float) -> float | None:
    """Seconds for which the level stays in the lower half of its dip in an interval of 16 kHz samples.

    None if it dips by under 10 dB, as in a plosive that is not closed.
    """
    first, end = round(start_s * 1000), min(round(end_s * 1000), len(samples) // _STEP - 1)
    if end - first < _SMOOTHING_MS:
        return None
    left = max(first - _MARGIN_MS, 0)
    # Differencing weakens the low hum of a voiced closure, and strengthens the burst.
    slope = np.diff(samples[left * _STEP : (end + _MARGIN_MS) * _STEP + 1].astype(np.float64))
    power = np.square(slope[: len(slope) // _STEP * _STEP]).reshape(-1, _STEP).mean(axis=1)
    smooth = np.convolve(np.pad(power, _SMOOTHING_MS // 2, "edge"), np.hanning(_SMOOTHING_MS + 1), "valid")
    level = 10 * np.log10(smooth + smooth.max() * 1e-5 + 1e-30)
    deepest = first - left + int(level[first - left : end - left].argmin())
    dip = min(level[: deepest + 1].max(), level[deepest:].max()) - level[deepest]
    if dip < _LEAST_DIP_DB:
        return None
    halfway = level[deepest] + dip / 2
    loud = np.flatnonzero(level > halfway)
    before, after = loud[loud < deepest][-1], loud[loud > deepest][0]
    # Smoothing spreads the loud sides into the closure; the unsmoothed level gives that time back.
    quiet, reach = power < 10 ** (halfway / 10), _SMOOTHING_MS // 2
    sides = quiet[before::-1][:reach], quiet[after:][:reach]
    return float(after - before - 1 + sum(side.cumprod().sum() for side in sides)) / 1000
