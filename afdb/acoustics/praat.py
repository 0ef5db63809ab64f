"""Pitch, intensity, perturbation and formants, from Praat with its standard settings."""

from typing import Any, NamedTuple

import numpy as np
import parselmouth
from parselmouth.praat import call

from afdb.acoustics.interpolation import resampled
from afdb.acoustics.moments import band_edge_hz
from afdb.acoustics.pauses import are_loud, are_speech
from afdb.formats.tiers.textgrid import PRAAT_LOCK
from afdb.timebase import frame_count, seconds_at

# Praat's intensity window, the longest of all, is 64 ms.
SHORTEST_S = 0.1
FORMANTS = (1, 2, 3, 4)

_WHOLE = (0, 0)
_SHORTEST_PERIOD_S, _LONGEST_PERIOD_S, _PERIOD_FACTOR, _AMPLITUDE_FACTOR = 0.0001, 0.02, 1.3, 1.6
_PERIODS = (*_WHOLE, _SHORTEST_PERIOD_S, _LONGEST_PERIOD_S, _PERIOD_FACTOR)
_USUAL_FORMANTS = 5
_FORMANT_BLOCK = 1024
_FORMANT_WINDOW_S, _FORMANT_STEP_S = 0.05, 0.00625
_PERTURBATION_WINDOW_S = 0.06

# A voice is heard in at least this share of its loud frames. One as high as a first formant needs more.
_VOICED, _VOICED_IF_HIGH, _FORMANT_LIKE_HZ = 0.1, 0.4, 300


class Analysis(NamedTuple):
    """Values of the sound without pauses, and tracks of those at each frame's centre. Undefined is NaN."""

    summary: dict[str, float]
    tracks: dict[str, np.ndarray]


class Track(NamedTuple):
    """Values on Praat's frames, of which the first is centred on `first_s`. Undefined is NaN."""

    first_s: float
    step_s: float
    values: np.ndarray

    @staticmethod
    def centred(duration_s: float, window_s: float, step_s: float) -> "Track":
        """As many frames as fit in a sound, all undefined."""
        count = int((duration_s - window_s) / step_s) + 1
        return Track((duration_s - count * step_s + step_s) / 2, step_s, np.full(count, np.nan))

    @property
    def times(self) -> np.ndarray:
        return self.first_s + self.step_s * np.arange(len(self.values))

    def mean(self, counted: np.ndarray | bool = True) -> float:
        """Of the defined values among the `counted` frames."""
        defined = self.values[~np.isnan(self.values) & counted]
        return float(defined.mean()) if len(defined) else np.nan

    def frames_round(self, times: np.ndarray) -> np.ndarray:
        """The frames that `at` reads for these times."""
        before = np.floor((times - self.first_s) / self.step_s).astype(int)
        return np.unique(np.clip([before, before + 1], 0, len(self.values) - 1))

    def at(self, times: np.ndarray) -> np.ndarray:
        """Praat's `Get value at time`: linear, but the nearer frame alone where the farther is undefined."""
        padded = np.pad(self.values, 1, constant_values=np.nan)
        place = np.clip((times - self.first_s) / self.step_s + 1, 0, len(self.values) + 1)
        left = np.minimum(place.astype(int), len(self.values))
        phase = place - left
        between = padded[left] + phase * (padded[left + 1] - padded[left])
        return np.where(np.isnan(between), padded[left + (phase >= 0.5)], between)


def frame_centres(samples: np.ndarray, rate: int) -> np.ndarray:
    return seconds_at(np.arange(frame_count(len(samples), rate)) + 0.5)


def pitch_and_intensity(samples: np.ndarray, rate: int) -> Analysis:
    """Of mono samples of at least `SHORTEST_S`, as for the other analyses."""
    times = frame_centres(samples, rate)
    with PRAAT_LOCK:
        sound = parselmouth.Sound(samples.astype(np.float64), rate)
        pitch, intensity = sound.to_pitch(), sound.to_intensity()
        frequency = pitch.selected_array["frequency"]
        of_voice = {
            "pitch_mean_hz": call(pitch, "Get mean", *_WHOLE, "Hertz"),
            "pitch_median_hz": call(pitch, "Get quantile", *_WHOLE, 0.5, "Hertz"),
            "pitch_sd_hz": call(pitch, "Get standard deviation", *_WHOLE, "Hertz"),
        }
        voiced = Track(pitch.x1, pitch.dx, frequency > 0)
        energy = Track(intensity.x1, intensity.dx, 10 ** (intensity.values[0] / 10))
        summary = {
            **_if_voiced(of_voice, samples, rate, pitch),
            "voiced_share": voiced.mean(are_speech(samples, rate, voiced.times)),
            "intensity_db": 10 * np.log10(energy.mean(are_speech(samples, rate, energy.times))),
        }
        tracks = {
            "pitch_hz": _track(pitch, frequency, undefined=0).at(times),
            "intensity_db": _track(intensity, intensity.values[0], undefined=-300).at(times),
        }
    return Analysis(summary, tracks)


def perturbation(samples: np.ndarray, rate: int) -> Analysis:
    """Local jitter and shimmer."""
    times = frame_centres(samples, rate)
    with PRAAT_LOCK:
        sound = parselmouth.Sound(samples.astype(np.float64), rate)
        pitch = sound.to_pitch()
        pulses = call([sound, pitch], "To PointProcess (cc)")
        summary = {
            "jitter": call(pulses, "Get jitter (local)", *_PERIODS),
            "shimmer": call([sound, pulses], "Get shimmer (local)", *_PERIODS, _AMPLITUDE_FACTOR),
        }
        tracks = {"jitter": _jitter(times, pulses), "shimmer": _shimmer(times, sound, pulses)}
        return Analysis(_if_voiced(summary, samples, rate, pitch), tracks)


def _if_voiced(values: dict[str, float], samples: np.ndarray, rate: int, pitch: Any) -> dict[str, float]:
    """The values, or NaN for a whisper. In some frames of one, Praat takes the first formant for a pitch."""
    frequency, size = pitch.selected_array["frequency"], round(pitch.dx * rate)
    starts = np.rint(pitch.xs() * rate).astype(int) - size // 2
    power = np.lib.stride_tricks.sliding_window_view(samples, size)[starts].var(axis=1)
    voiced = np.mean(frequency[power >= np.quantile(power, 0.95) / 10] > 0)
    is_high = frequency.any() and np.median(frequency[frequency > 0]) > _FORMANT_LIKE_HZ
    return values if voiced >= (_VOICED_IF_HIGH if is_high else _VOICED) else dict.fromkeys(values, np.nan)


def formants(samples: np.ndarray, rate: int, ceiling_hz: float) -> Analysis:
    """F1 to F4 of a speaker who has five formants below `ceiling_hz`. The means are of loud sounds."""
    settings, tracks = formant_tracks(samples, rate, ceiling_hz)
    times = frame_centres(samples, rate)
    loud = are_loud(samples, rate, tracks["f1_hz"].times)
    means = {name: track.mean(loud) for name, track in tracks.items()}
    return Analysis(means | settings, {name: track.at(times) for name, track in tracks.items()})


def formant_tracks(
    samples: np.ndarray, rate: int, ceiling_hz: float, only_at: np.ndarray | None = None
) -> tuple[dict[str, float], dict[str, Track]]:
    """The settings, and the tracks of `To Formant (burg)`: whole, or as far as the times `only_at` need.

    A recording that stops below the ceiling holds fewer formants, and seeking five would pull them all down.
    """
    new_rate = round(2 * min(ceiling_hz, band_edge_hz(samples, rate)))
    # Praat takes halves, since it fits two poles for each formant.
    count = max(round(_USUAL_FORMANTS * new_rate / ceiling_hz), 2) / 2
    signal = resampled(samples, rate, new_rate)
    # These follow Praat's own arithmetic, since rounding decides on which sample some windows are centred.
    period_s = 1 / new_rate
    duration_s, origin_s = len(signal) * period_s, (len(samples) / rate - (len(signal) - 1) / new_rate) / 2
    grid = Track.centred(duration_s, _FORMANT_WINDOW_S, _FORMANT_STEP_S)
    grid = grid._replace(
        first_s=origin_s + (duration_s - period_s - (len(grid.values) - 1) * grid.step_s) / 2
    )
    frames = np.arange(len(grid.values)) if only_at is None else grid.frames_round(only_at)
    # Praat can only analyse a whole sound. So it gets the windows end to end, and steps by one window.
    half = int(_FORMANT_WINDOW_S / period_s) // 2 + 1
    middles = np.floor((grid.first_s + frames * grid.step_s - origin_s) / period_s + 1).astype(int)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(signal, half), 2 * half)
    values = np.full((len(FORMANTS), len(grid.values)), np.nan)
    for first in range(0, len(frames), _FORMANT_BLOCK):
        block = slice(first, first + _FORMANT_BLOCK)
        with PRAAT_LOCK:
            sound = parselmouth.Sound(windows[middles[block]].ravel(), new_rate)
            formant = sound.to_formant_burg(2 * half / new_rate, count, new_rate / 2)
            values[:, frames[block]] = [call(formant, "To Matrix", number).values[0] for number in FORMANTS]
    values[values == 0] = np.nan
    tracks = {f"f{number}_hz": grid._replace(values=values[number - 1]) for number in FORMANTS}
    return {"formant_ceiling_hz": new_rate / 2, "formants_sought": count}, tracks


def _track(sampled: Any, values: np.ndarray, undefined: float) -> Track:
    return Track(sampled.x1, sampled.dx, np.where(values == undefined, np.nan, values))


def _jitter(times: np.ndarray, pulses: Any) -> np.ndarray:
    if call(pulses, "Get number of points") < 3:
        return np.full(len(times), np.nan)
    instants = call(pulses, "To Matrix").values[0]
    periods = np.diff(instants)
    plausible = np.maximum(periods[1:], periods[:-1]) <= _LONGEST_PERIOD_S
    return _local_differences(times, instants[1:-1], periods, plausible, _PERIOD_FACTOR)


def _shimmer(times: np.ndarray, sound: Any, pulses: Any) -> np.ndarray:
    try:
        peaks = call([pulses, sound], "To AmplitudeTier (period)", *_PERIODS)
        instants, amplitudes = call(call(peaks, "Down to TableOfReal"), "To Matrix").values.T
    except parselmouth.PraatError:  # Praat refuses a sound with too few periods.
        return np.full(len(times), np.nan)
    adjacent = np.diff(instants) <= _LONGEST_PERIOD_S
    return _local_differences(times, instants[1:], amplitudes, adjacent, _AMPLITUDE_FACTOR)


def _local_differences(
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
