"""Pitch, intensity, harmonicity, perturbation and formants, from Praat with its standard settings."""

from typing import Any, NamedTuple

import numpy as np
import parselmouth
from parselmouth.praat import call

from afdb.formats.tiers.textgrid import PRAAT_LOCK
from afdb.timebase import frame_count, seconds_at

# Praat's intensity window, the longest of the four analyses, is 64 ms.
SHORTEST_S = 0.1
FORMANTS = (1, 2, 3, 4)

_WHOLE = (0, 0)
_SHORTEST_PERIOD_S, _LONGEST_PERIOD_S, _PERIOD_FACTOR, _AMPLITUDE_FACTOR = 0.0001, 0.02, 1.3, 1.6
_PERIODS = (*_WHOLE, _SHORTEST_PERIOD_S, _LONGEST_PERIOD_S, _PERIOD_FACTOR)
_SILENT_DB = -200
_PERTURBATION_WINDOW_S = 0.06


class PraatAnalysis(NamedTuple):
    """Values of the whole sound, and tracks with a value at each frame's centre. Undefined is NaN."""

    summary: dict[str, float]
    tracks: dict[str, np.ndarray]


def analyse(samples: np.ndarray, rate: int, *, formant_ceiling_hz: float) -> PraatAnalysis:
    """Analyse mono samples of at least `SHORTEST_S`."""
    times = seconds_at(np.arange(frame_count(len(samples), rate)) + 0.5)
    with PRAAT_LOCK:
        sound = parselmouth.Sound(samples.astype(np.float64), rate)
        pitch, intensity, harmonicity = sound.to_pitch(), sound.to_intensity(), sound.to_harmonicity()
        formant = sound.to_formant_burg(maximum_formant=formant_ceiling_hz)
        pulses = call([sound, pitch], "To PointProcess (cc)")
        frequency = pitch.selected_array["frequency"]
        summary = {
            "pitch_mean_hz": call(pitch, "Get mean", *_WHOLE, "Hertz"),
            "pitch_median_hz": call(pitch, "Get quantile", *_WHOLE, 0.5, "Hertz"),
            "pitch_sd_hz": call(pitch, "Get standard deviation", *_WHOLE, "Hertz"),
            "voiced_share": float(np.mean(frequency > 0)),
            "intensity_db": call(intensity, "Get mean", *_WHOLE, "energy"),
            "hnr_db": call(harmonicity, "Get mean", *_WHOLE),
            "jitter": call(pulses, "Get jitter (local)", *_PERIODS),
            "shimmer": call([sound, pulses], "Get shimmer (local)", *_PERIODS, _AMPLITUDE_FACTOR),
        }
        tracks = {
            "pitch_hz": _values_at(times, pitch, frequency, undefined=0),
            "intensity_db": _values_at(times, intensity, intensity.values[0], undefined=-300),
            "hnr_db": _values_at(times, harmonicity, harmonicity.values[0], undefined=_SILENT_DB),
            "jitter": _jitter(times, pulses),
            "shimmer": _shimmer(times, sound, pulses),
        }
        for number in FORMANTS:
            summary[f"f{number}_hz"] = call(formant, "Get mean", number, *_WHOLE, "hertz")
            hertz = call(formant, "To Matrix", number).values[0]
            tracks[f"f{number}_hz"] = _values_at(times, formant, hertz, undefined=0)
    return PraatAnalysis(summary, tracks)


def _values_at(times: np.ndarray, sampled: Any, values: np.ndarray, undefined: float) -> np.ndarray:
    """Praat's `Get value at time`: linear, but the nearer frame alone where the farther is undefined."""
    padded = np.pad(np.where(values == undefined, np.nan, values), 1, constant_values=np.nan)
    place = np.clip((times - sampled.x1) / sampled.dx + 1, 0, len(values) + 1)
    left = np.minimum(place.astype(int), len(values))
    phase = place - left
    between = padded[left] + phase * (padded[left + 1] - padded[left])
    return np.where(np.isnan(between), padded[left + (phase >= 0.5)], between)


def _jitter(times: np.ndarray, pulses: Any) -> np.ndarray:
    if call(pulses, "Get number of points") < 3:
        return np.full(len(times), np.nan)
    instants = call(pulses, "To Matrix").values[0]
    periods = np.diff(instants)
    plausible = np.maximum(periods[1:], periods[:-1]) <= _LONGEST_PERIOD_S
    return _perturbation(times, instants[1:-1], periods, plausible, _PERIOD_FACTOR)


def _shimmer(times: np.ndarray, sound: Any, pulses: Any) -> np.ndarray:
    try:
        peaks = call([pulses, sound], "To AmplitudeTier (period)", *_PERIODS)
        instants, amplitudes = call(call(peaks, "Down to TableOfReal"), "To Matrix").values.T
    except parselmouth.PraatError:  # Praat refuses a sound with too few periods.
        return np.full(len(times), np.nan)
    adjacent = np.diff(instants) <= _LONGEST_PERIOD_S
    return _perturbation(times, instants[1:], amplitudes, adjacent, _AMPLITUDE_FACTOR)


def _perturbation(
    times: np.ndarray, instants: np.ndarray, cycles: np.ndarray, usable: np.ndarray, factor: float
) -> np.ndarray:
    """The mean relative difference between neighbouring cycles, in a window round each time."""
    larger, smaller = np.maximum(cycles[1:], cycles[:-1]), np.minimum(cycles[1:], cycles[:-1])
    usable = usable & (larger <= factor * smaller)
    totals = np.r_[0, np.cumsum((2 * (larger - smaller) / (larger + smaller))[usable])]
    first, end = (
        instants[usable].searchsorted(times + side * _PERTURBATION_WINDOW_S / 2) for side in (-1, 1)
    )
    return (totals[end] - totals[first]) / np.where(end > first, end - first, np.nan)
