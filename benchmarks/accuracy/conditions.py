"""Worse ways to record the same speech. Each takes samples at 16 kHz, and a random generator."""

import io
from functools import partial

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, sosfilt

from afdb.acoustics.spectrum import RATE


def with_noise(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """White noise, 20 dB below the mean power."""
    return samples + random.normal(0, samples.std() / 10, len(samples))


def with_reverberation(samples: np.ndarray, random: np.random.Generator, tail_db: float = 0) -> np.ndarray:
    """A reverberation time of 0.3 s, by default with as much energy in the tail as in the direct sound."""
    length = int(0.3 * RATE)
    tail = random.standard_normal(length) * 1000 ** -np.linspace(0, 1, length)
    return fftconvolve(samples, np.append(1, 10 ** (tail_db / 20) * tail / np.linalg.norm(tail)))[
        : len(samples)
    ]


def through_mp3(samples: np.ndarray, _: np.random.Generator) -> np.ndarray:
    """About 32 kbit/s."""
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, format="MP3", compression_level=0.8, bitrate_mode="VARIABLE")
    file.seek(0)
    decoded = soundfile.read(file)[0]
    assert len(decoded) == len(samples), "the decoder must remove the codec's delay"
    return decoded


def filtered(samples: np.ndarray, _: np.random.Generator, hertz: float, kind: str) -> np.ndarray:
    return sosfilt(butter(2, hertz, kind, fs=RATE, output="sos"), samples)


def narrowed(samples: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def clipped(samples: np.ndarray, _: np.random.Generator) -> np.ndarray:
    limit = np.quantile(abs(samples), 0.95)
    return samples.clip(-limit, limit)


CONDITIONS = {
    "a thin microphone (300 Hz)": partial(filtered, hertz=300, kind="highpass"),
    "a dull microphone (3 kHz)": partial(filtered, hertz=3000, kind="lowpass"),
    "white noise at 20 dB": with_noise,
    "a room, 10 dB under the direct sound": partial(with_reverberation, tail_db=-10),
    "a room as strong as the direct sound": with_reverberation,
    "a band of 4 kHz": narrowed,
    "5% of the samples clipped": clipped,
}
