"""Resampling, mel spectra and MFCCs, one row for each 10 ms frame."""

from collections.abc import Iterator

import numpy as np
import soxr

from afdb.acoustics.voices import HOP as HOP
from afdb.acoustics.voices import RATE as RATE
from afdb.acoustics.voices import Voices, find_voices
from afdb.timebase import frame_count

BANDS = 64
COEFFICIENTS = 13
# Band power relative to the speech level never falls below this, so digital silence is merely quiet.
FLOOR = 1e-7

_WINDOW_SAMPLES = 400
_FFT_SAMPLES = 512
_BLOCK_FRAMES = 256
# The spectra of longer recordings are computed twice rather than held in memory.
_KEPT_FRAMES = 60_000


def hertz_to_mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def mel_filters(bands: int, lowest_hz: float, highest_hz: float) -> np.ndarray:
    """Triangles that are evenly spaced in mel, as (FFT bins, bands)."""
    edges = np.linspace(hertz_to_mel(lowest_hz), hertz_to_mel(highest_hz), bands + 2)
    bins = hertz_to_mel(np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE))
    distance = np.abs(bins[:, None] - edges[1:-1]) / (edges[1] - edges[0])
    return np.maximum(1 - distance, 0).astype(np.float32)


def cosine_basis(bands: int, coefficients: int) -> np.ndarray:
    """The orthonormal DCT-II, as (bands, coefficients)."""
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(coefficients)))
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


# Above 7.6 kHz the spectrum depends on the resampler.
_LOWEST_HZ, _HIGHEST_HZ = 50, 7600
BAND_HZ = 700 * np.expm1(
    np.linspace(hertz_to_mel(_LOWEST_HZ), hertz_to_mel(_HIGHEST_HZ), BANDS + 2)[1:-1] / 1127
)
_FILTERS = mel_filters(BANDS, _LOWEST_HZ, _HIGHEST_HZ)
_SPEECH_BANDS = ((BAND_HZ > 150) & (BAND_HZ < 4000)).astype(np.float32)
_HANN = np.sin(np.pi * (np.arange(_WINDOW_SAMPLES) + 0.5) / _WINDOW_SAMPLES) ** 2
_WINDOW = np.pad(_HANN, (_FFT_SAMPLES - _WINDOW_SAMPLES) // 2).astype(np.float32)


def resample(samples: np.ndarray, rate: int) -> np.ndarray:
    """Mono samples at `RATE`, as float32."""
    samples = np.asarray(samples, dtype=np.float32)
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


def mel_power(samples: np.ndarray, first: int, end: int) -> np.ndarray:
    """Band powers of the frames from `first` up to `end`. Beyond the recording there is silence."""
    power = np.empty((end - first, BANDS), dtype=np.float32)
    for start in range(first, end, _BLOCK_FRAMES):
        count = min(_BLOCK_FRAMES, end - start)
        left = start * HOP + (HOP - _FFT_SAMPLES) // 2
        stretch = np.zeros((count - 1) * HOP + _FFT_SAMPLES, dtype=np.float32)
        inside = samples[max(left, 0) : max(left + len(stretch), 0)]
        stretch[max(-left, 0) : max(-left, 0) + len(inside)] = inside
        frames = np.lib.stride_tricks.sliding_window_view(stretch, _FFT_SAMPLES)[::HOP]
        # Without its mean, a recorder's DC offset does not leak into the lowest bands.
        centred = frames - frames.mean(axis=1, keepdims=True)
        centred *= _WINDOW
        # With a `norm`, NumPy keeps the transform in single precision, which is quicker.
        magnitude = np.abs(np.fft.rfft(centred, norm="forward"))
        power[start - first : start - first + count] = np.square(magnitude, out=magnitude) @ _FILTERS
    return power


def typical_power(frame_power: np.ndarray) -> float:
    """The typical power of the loud frames. Quiet frames have no say, however many there are."""
    power = frame_power[frame_power > 1e-30].astype(np.float64)
    if not len(power):
        return 1.0
    loud = np.exp(np.average(np.log(power), weights=power))
    speech = power[power > loud / 100]
    return float(np.exp(np.average(np.log(speech), weights=np.sqrt(speech))))


def speech_power(samples: np.ndarray, frames: int) -> np.ndarray:
    """Each frame's power from 150 to 4,000 Hz."""
    spans = [(first, min(first + _KEPT_FRAMES, frames)) for first in range(0, frames or 1, _KEPT_FRAMES)]
    return np.concatenate([mel_power(samples, *span) @ _SPEECH_BANDS for span in spans])


def speech_level(frame_power: np.ndarray, voices: Voices) -> np.ndarray:
    """For each frame, the `typical_power` of its voice. Outbursts and other voices have no say."""
    count = voices.voice.max(initial=0) + 1
    levels = [typical_power(frame_power[(voices.voice == own) & ~voices.outburst]) for own in range(count)]
    return np.array(levels, np.float32)[voices.voice]


def log_mel_blocks(
    samples: np.ndarray, frames: int, size: int, margin: int, voices: Voices | None = None
) -> Iterator[np.ndarray]:
    """`log_mel` of the first `frames` frames, `size` at a time, with `margin` more on each side."""
    kept = mel_power(samples, -margin, frames + margin) if frames <= _KEPT_FRAMES else None
    power = speech_power(samples, frames) if kept is None else kept[margin : margin + frames] @ _SPEECH_BANDS
    level = speech_level(power, voices or find_voices(samples, frames))
    for start in range(0, frames, size):
        first, end = start - margin, min(start + size, frames) + margin
        block = mel_power(samples, first, end) if kept is None else kept[start : end + margin]
        yield np.log(block / level.take(np.arange(first, end), mode="clip")[:, None] + FLOOR)


def log_mel(samples: np.ndarray) -> np.ndarray:
    """Natural logarithms of band power, relative to the `speech_level`: (frames, 64).

    `samples` are mono at `RATE`. Each 25 ms window is centred on its frame. Gain and added silence
    change nothing.
    """
    blocks = log_mel_blocks(samples, frame_count(len(samples), RATE), size=4096, margin=0)
    return np.concatenate([np.empty((0, BANDS), dtype=np.float32), *blocks])


def log_mel_of_speaker(samples: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """`log_mel` where a mask of frames already marks one speaker's speech, so no voices need be found."""
    power = mel_power(samples, 0, len(speech))
    return np.log(power / np.float32(typical_power(power[speech] @ _SPEECH_BANDS)) + FLOOR)


def mfcc(samples: np.ndarray) -> np.ndarray:
    """The first 13 cepstral coefficients of `log_mel`: (frames, 13). The first follows loudness."""
    return log_mel(samples) @ cosine_basis(BANDS, COEFFICIENTS)
