"""Speech as a microphone hears it across a room. The augmenter's rooms, made on spectra, are too smooth."""

import sys
import zlib
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from afdb.acoustics.spectrum import RATE, log_mel_of_speaker
from afdb.timebase import frame_count
from training.encode import taught_utterances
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


def inputs_in_a_room(work: Path, name: str) -> np.ndarray:
    """A network's input for an utterance in a room of its own."""
    return np.load(work / "rooms" / f"{name}.npy")


def main(work: Path) -> None:
    (work / "rooms").mkdir(exist_ok=True)
    for name in (utterance.name for utterance in taught_utterances(work)):
        distant = in_a_room(read_samples(work, name), np.random.default_rng(zlib.crc32(name.encode())))
        everywhere = np.ones(frame_count(len(distant), RATE), bool)
        np.save(work / "rooms" / f"{name}.npy", log_mel_of_speaker(distant, everywhere).astype(np.float16))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
