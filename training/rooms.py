"""Speech as a microphone hears it across a room. The augmenter's rooms, made on spectra, are too smooth."""

import zlib
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from afdb.acoustics.spectrum import RATE, log_mel_of_speaker
from training.labels import read_samples

_CROSSOVER_HZ = 2500


def in_a_room(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With 0.15 to 0.7 s of reverberation, from 12 dB below the direct sound to 4 dB above it."""
    seconds = np.exp(random.uniform(np.log(0.15), np.log(0.7)))
    time = np.arange(int(seconds * RATE)) / RATE
    # Reflections are few at first, and then grow dense.
    density = np.minimum((time / random.uniform(0.001, 0.05)) ** 2 + 1e-3, 1)
    echoes = random.standard_normal(len(time)) * (random.random(len(time)) < density) / np.sqrt(density)
    lowpass = 1 / (1 + (np.fft.rfftfreq(len(time), 1 / RATE) / _CROSSOVER_HZ) ** 2)
    low = np.fft.irfft(np.fft.rfft(echoes) * lowpass, len(time))
    # High frequencies die away sooner.
    tail = low * 1000 ** (-time / seconds) + (echoes - low) * 1000 ** (
        -time / seconds / random.uniform(0.5, 1)
    )
    tail *= 10 ** (random.uniform(-12, 4) / 20) / np.linalg.norm(tail)
    return fftconvolve(samples, np.append(1, tail).astype(np.float32))[: len(samples)]


def inputs_in_a_room(work: Path, name: str, is_speech: np.ndarray) -> np.ndarray:
    """A network's input for an utterance in a room of its own, computed once."""
    cached = work / "inputs" / f"{name}-room.npy"
    if not cached.exists():
        distant = in_a_room(read_samples(work, name), np.random.default_rng(zlib.crc32(name.encode())))
        np.save(cached, log_mel_of_speaker(distant, is_speech).astype(np.float16))
    return np.load(cached)
