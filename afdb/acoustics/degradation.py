"""What noise, a telephone or too high a gain did to one recording, done to another so the two compare."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import soxr
from scipy import fft

from afdb.acoustics.spectrum import typical_power

# Noise is measured in the bands between these frequencies.
NOISE_EDGES_HZ = (100, 400, 900, 3000, 7600)
# It is added in half bands, so that a noise which leaves one of them empty is evened out too.
_HALF_EDGES_HZ = (100, 250, 400, 600, 900, 1800, 3000, 5000, 7600)
_WINDOW_S, _STRETCH_WINDOWS = 0.02, 150
# Steady noise is a floor under each band, which shows whenever the speech leaves that band empty.
_FLOOR_SHARE = 0.05


class Degradation(NamedTuple):
    """Nothing is left above `highest_hz`, and the share `clipped` of the samples is cut off.

    The `noise_levels` are at least `noise`.
    """

    highest_hz: float = np.inf
    clipped: float = 0.0
    noise: tuple[float, ...] = (0.0,) * (len(NOISE_EDGES_HZ) - 1)

    @classmethod
    def among(cls, degradations: Sequence[Self], pick: Callable[[Sequence[float]], float]) -> Self:
        """In each respect the one that `pick` takes from their values, of which the highest is the worst."""
        bands, clipped, noises = zip(*degradations, strict=True)
        noise = tuple(map(pick, zip(*noises, strict=True)))
        return cls(-pick([-hertz for hertz in bands]), pick(clipped), noise)

    def applied(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """The samples, at the same rate. Digital silence does not count in the share."""
        if any(self.noise) and samples.any():
            samples = samples + _lacking_noise(samples, rate, np.array(self.noise))
        if self.clipped and samples.any():
            limit = np.quantile(np.abs(samples[samples != 0]), 1 - self.clipped)
            samples = samples.clip(-limit, limit)
        if 2 * self.highest_hz < rate:
            samples = soxr.resample(
                soxr.resample(samples, rate, 2 * self.highest_hz), 2 * self.highest_hz, rate
            )
        return samples


def noise_levels(samples: np.ndarray, rate: int) -> np.ndarray:
    """The power of the steady noise in each band, over that of the speech."""
    floor, speech = _floor_and_level(samples, rate, NOISE_EDGES_HZ)
    return floor / speech


def _floor_and_level(samples: np.ndarray, rate: int, edges: Sequence[int]) -> tuple[np.ndarray, float]:
    """The noise's power in each band, and the speech's power."""
    size = round(_WINDOW_S * rate)
    windows = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    bands = np.digitize(fft.rfftfreq(size, 1 / rate), edges)
    in_band = (bands[:, None] == np.arange(1, len(edges))).astype(np.float32)
    powers = np.square(np.abs(fft.rfft(windows * np.hanning(size).astype(np.float32)))) @ in_band
    # Digital silence was put there later, and says nothing of the noise.
    powers = powers[powers.any(axis=1)] if powers.any() else powers
    # A quiet lead-in must not hide the noise that lies under most of the speech.
    stretches = np.array_split(powers, max(len(powers) // _STRETCH_WINDOWS, 1))
    floors = [np.quantile(own, _FLOOR_SHARE, axis=0) for own in stretches]
    return np.median(floors, axis=0), typical_power(powers.sum(axis=1))


def _lacking_noise(samples: np.ndarray, rate: int, wanted: np.ndarray) -> np.ndarray:
    """The noise that lifts each band's floor to the `wanted` share of the speech's power."""
    size = fft.next_fast_len(len(samples), real=True)
    white = np.random.default_rng(0).standard_normal(size, np.float32)
    floor, speech = _floor_and_level(samples, rate, _HALF_EDGES_HZ)
    bands_of_white, halves_of_white = (
        _floor_and_level(white, rate, edges)[0] + 1e-9 for edges in (NOISE_EDGES_HZ, _HALF_EDGES_HZ)
    )
    spectrum, halves = fft.rfft(white), np.digitize(fft.rfftfreq(size, 1 / rate), _HALF_EDGES_HZ)

    def noise(levels: np.ndarray) -> np.ndarray:
        gains = np.sqrt(((levels * speech / bands_of_white).repeat(2) - floor / halves_of_white).clip(0))
        return fft.irfft(spectrum * np.pad(gains, 1).astype(np.float32)[halves], size)[: len(samples)]

    # Under speech, a noise measures a few decibels more than alone. A trial shows by how much.
    reached = noise_levels(samples + noise(wanted), rate)
    return noise(wanted * np.minimum(wanted / (reached + 1e-12), 1))
