"""Other voices, rooms and microphones, imitated on batches of log mel spectra: (stretches, frames, 64).

What a loud event covers is left out of the loss: it would teach a network to guess what it cannot hear.
"""

import math

import numpy as np
import torch
from torch import Tensor

from afdb.acoustics.spectrum import BAND_HZ, BANDS, FLOOR, RATE, mel_power
from afdb.timebase import FRAMES_PER_SECOND

_NEPERS_PER_DECIBEL = math.log(10) / 10
_NOISE_FRAMES = 6000
_COVERING_POWER = 0.01


class Augmenter:
    """Draws, for each stretch, a vocal tract length, a room, noise, an event, a microphone and a codec."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        noise = random.standard_normal(_NOISE_FRAMES * RATE // FRAMES_PER_SECOND, dtype=np.float32)
        white = torch.from_numpy(mel_power(noise, 0, _NOISE_FRAMES))
        # How the power of noise fluctuates round its mean in each band.
        self._flutter = white / white.mean(0)
        self._white = white.mean(0).log()
        self._hertz = torch.from_numpy(BAND_HZ).float()

    def __call__(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        """The changed spectra, and which frames an event covers: (stretches, frames, 1)."""
        power = (self._change_tract(log_mel).exp() - FLOOR).clamp_min_(0)
        power = self._add_noise(self._add_room(power))
        event = self._event(power)
        power = self._drop_weak_bands((power + event) * self._response(len(power)))
        return (power + FLOOR).log_(), event.sum(-1, keepdim=True) > _COVERING_POWER

    def _uniform(self, count: int, low: float, high: float) -> Tensor:
        return torch.from_numpy(self._random.uniform(low, high, (count, 1, 1))).float()

    def _chance(self, count: int, probability: float) -> Tensor:
        return self._uniform(count, 0, 1) < probability

    def _fluctuation(self, like: Tensor) -> Tensor:
        starts = torch.from_numpy(self._random.integers(_NOISE_FRAMES, size=(len(like), 1)))
        return self._flutter[(starts + torch.arange(like.shape[1])) % _NOISE_FRAMES]

    def _curve(self, count: int, decibels: float) -> Tensor:
        """Smooth random log gains across the bands."""
        orders = torch.arange(1, 9)[:, None]
        waves = torch.cos(orders * torch.linspace(0, math.pi, BANDS)) / orders**0.7
        return (
            torch.from_numpy(self._random.normal(0, decibels * _NEPERS_PER_DECIBEL, (count, 1, 8))).float()
            @ waves
        )

    def _change_tract(self, log_mel: Tensor) -> Tensor:
        count = len(log_mel)
        stretch = (self._uniform(count, -0.15, 0.15) * self._chance(count, 0.75)).exp()
        position = torch.from_numpy(
            np.interp((self._hertz * stretch).numpy(), BAND_HZ, np.arange(BANDS))
        ).float()
        return log_mel @ (1 - (torch.arange(BANDS)[:, None] - position).abs()).clamp_min(0)

    def _add_room(self, power: Tensor) -> Tensor:
        count, frames = power.shape[:2]
        decay = 60 * _NEPERS_PER_DECIBEL / (self._uniform(count, 0.12, 0.7) * FRAMES_PER_SECOND)
        lag = torch.arange(frames)[:, None] - torch.arange(frames)
        tail = torch.exp(-(decay * lag).clamp(0, 25)) * (lag > 0) * decay
        share = (self._uniform(count, -14, 4) * _NEPERS_PER_DECIBEL).exp() * self._chance(count, 0.15)
        return (power + share * (tail @ power) * self._fluctuation(power)) / (1 + share)

    def _add_noise(self, power: Tensor) -> Tensor:
        count = len(power)
        slope = self._uniform(count, -2, 0.5).clamp_max(0) * self._hertz.log()
        colour = (self._white + slope + self._curve(count, 4) * self._chance(count, 0.7)).softmax(-1)
        # The speech level is 1, which is a few decibels above the mean power of a recording.
        level = (self._uniform(count, -45, -13) * _NEPERS_PER_DECIBEL).exp() * self._chance(count, 0.45)
        babble = (power.roll(1, 0) + power.roll(2, 0) + power.roll(3, 0).flip(1)) / 3
        murmur = (self._uniform(count, -40, -20) * _NEPERS_PER_DECIBEL).exp() * self._chance(count, 0.06)
        return power + level * colour * self._fluctuation(power) + murmur * babble

    def _event(self, like: Tensor) -> Tensor:
        """The power of a cough, knock or click, which dies away, or of a beep: up to 26 dB over speech."""
        count, frames = like.shape[:2]
        since = torch.arange(frames)[:, None] - self._uniform(count, 0, frames).floor()
        length, is_beep = self._uniform(count, 0.5, 3.6).exp(), self._chance(count, 0.3)
        envelope = torch.where(is_beep, since < length, torch.exp(-(8 * since / length).clamp(0, 25)))
        noise = (self._curve(count, 6) - self._uniform(count, 0, 1) * self._hertz.log()).softmax(-1)
        tone = (-3 * (torch.arange(BANDS) - self._uniform(count, 8, 50)).abs().clamp_max(8)).softmax(-1)
        level = (self._uniform(count, 0, 26) * _NEPERS_PER_DECIBEL).exp() * self._chance(count, 0.1)
        return level * envelope * (since >= 0) * torch.where(is_beep, tone, noise * self._fluctuation(like))

    def _response(self, count: int) -> Tensor:
        gain = self._uniform(count, -6, 6) * _NEPERS_PER_DECIBEL + self._curve(count, 3) * self._chance(
            count, 0.8
        )
        highest_hz = torch.where(
            self._chance(count, 0.4), self._uniform(count, 3400, 3900), self._uniform(count, 3900, 7500)
        )
        band_limit = 1 + (self._hertz / highest_hz) ** 40 * self._chance(count, 0.12)
        order = self._uniform(count, 2, 7)
        thin = 1 + (self._uniform(count, 60, 450) / self._hertz) ** order * self._chance(count, 0.18)
        dull = 1 + (self._hertz / self._uniform(count, 1500, 5000)) ** order * self._chance(count, 0.1)
        return gain.exp() / band_limit / thin / dull

    def _drop_weak_bands(self, power: Tensor) -> Tensor:
        """A lossy codec spends no bits on what is far below the loudest band of its frame."""
        count = len(power)
        threshold = (self._uniform(count, -55, -30) * _NEPERS_PER_DECIBEL).exp() * self._chance(count, 0.1)
        masked = power * self._fluctuation(power) < threshold * power.amax(-1, keepdim=True)
        return torch.where(masked, power * 0.1, power)
