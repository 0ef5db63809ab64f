"""A stretch of audio as the page plays and draws it."""

import base64
from collections.abc import Iterable

import numpy as np
import soxr

from afdb.formats.audio import Audio

# One rate and one level for all, so that neither tells a listener which group a recording is from.
PLAYBACK_RATE = 44100
_PEAK = 0.7

TOP_HZ = 8000
_COLUMNS = 800
_FFT_SAMPLES = 512
# Praat's wide-band defaults: a Gaussian window of 5 ms (twice that in all), and 6 dB more each octave.
_WINDOW_SAMPLES = 160
_RANGE_DB = 50


def sound(
    audio: Audio, lead_s: float, duration_s: float, set_aside: Iterable[tuple[float, float]] = ()
) -> dict[str, object]:
    """`duration_s` of sound, in which `audio` begins after `lead_s`. The rest is silence.

    The stretches `set_aside`, in seconds of `audio`, are turned down, or a cough would drown the rest.
    """
    audio = _tamed(audio, set_aside)
    playback = _placed(audio, PLAYBACK_RATE, lead_s, duration_s)
    playback *= _PEAK * 32767 / max(float(np.abs(playback).max()), 1e-4)
    picture = spectrogram(_placed(audio, 2 * TOP_HZ, lead_s, duration_s))
    return {
        "rate": PLAYBACK_RATE,
        "samples": _encoded(playback.astype("<i2")),
        "top_hz": TOP_HZ,
        "spectrogram": {"columns": picture.shape[1], "levels": _encoded(picture)},
    }


def spectrogram(samples: np.ndarray) -> np.ndarray:
    """Levels from 0 to 255 as (frequencies, times), with `TOP_HZ`, half the sample rate, on top."""
    emphasised = np.pad(np.diff(samples, prepend=samples[0]), _WINDOW_SAMPLES // 2)
    centres = ((np.arange(_COLUMNS) + 0.5) * len(samples) / _COLUMNS).astype(int)
    window = np.exp(-12 * np.linspace(-1, 1, _WINDOW_SAMPLES) ** 2)
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, _WINDOW_SAMPLES)[centres] * window
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames, _FFT_SAMPLES)) + 1e-9)
    level = 1 + (decibels - max(decibels.max(), -100)) / _RANGE_DB
    return (255 * level.clip(0, 1)).astype(np.uint8).T[::-1]


def _tamed(audio: Audio, set_aside: Iterable[tuple[float, float]]) -> Audio:
    aside = np.zeros(len(audio.samples), dtype=bool)
    for start_s, end_s in set_aside:
        aside[max(round(start_s * audio.rate), 0) : max(round(end_s * audio.rate), 0)] = True
    own, other = (np.abs(audio.samples[part]).max(initial=0) for part in (~aside, aside))
    if not 0 < own < other:
        return audio
    return Audio(np.where(aside, audio.samples * (own / other), audio.samples), audio.rate)


def _placed(audio: Audio, rate: int, lead_s: float, duration_s: float) -> np.ndarray:
    samples = np.zeros(max(round(duration_s * rate), 1), dtype=np.float32)
    rest = samples[round(lead_s * rate) :]
    resampled = soxr.resample(audio.samples, audio.rate, rate)[: len(rest)]
    rest[: len(resampled)] = resampled
    return samples


def _encoded(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()
