"""Made-up scenes for the listener: a voice, often impaired, with another voice or a noise in a room."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from afdb.acoustics.listener import STEP_FRAMES
from afdb.acoustics.spectrum import HOP, RATE

STEP = STEP_FRAMES * HOP
SAMPLES = 2**16
STEPS = SAMPLES // STEP
_HERTZ = np.fft.rfftfreq(SAMPLES, 1 / RATE).astype(np.float32) + 1
_TIMES = np.arange(SAMPLES, dtype=np.float32) / RATE


class Scene(NamedTuple):
    """The masks have a value a step. `alone` marks where the first voice speaks, and nothing else sounds."""

    samples: np.ndarray
    two_voices: np.ndarray
    noise: np.ndarray
    machine: np.ndarray
    alone: np.ndarray


def peaks(samples: np.ndarray) -> np.ndarray:
    """Each step's highest amplitude."""
    return abs(samples[: len(samples) // STEP * STEP]).reshape(-1, STEP).max(axis=1)


def at_unit_level(samples: np.ndarray) -> np.ndarray:
    """Scaled so that the usual syllable peaks at 1."""
    crests = maximum_filter1d(peaks(samples), 6)
    return samples / (np.median(crests[crests >= np.quantile(crests, 0.9) / 6]) + 1e-9)


def _sounding(samples: np.ndarray, least: float, gap: int) -> np.ndarray:
    return minimum_filter1d(maximum_filter1d(peaks(samples) > least, gap), gap)


class Stage:
    """Makes scenes from `voices`, each one speaker's speech at unit level."""

    def __init__(self, voices: Sequence[np.ndarray], seed: int) -> None:
        self.voices, self.random = voices, np.random.default_rng(seed)
        self._white = self.random.standard_normal(64 * SAMPLES, np.float32)
        self._rooms = [self._room() for _ in range(200)]
        self._hums = [self._shaped(self._noise(), self._tilt()) for _ in range(100)]

    def scene(self, speaker: int, other: int) -> Scene:
        chance, uniform = self.random.random, self.random.uniform
        voice = self._speech(speaker)
        if chance() < 0.4:
            voice = self._impaired(voice)
        added, (two_voices, noise, machine, foreign) = np.zeros_like(voice), np.zeros((4, STEPS), bool)
        if (kind := chance()) < 0.53:
            gate = self._gate(uniform(0.8, 4.5))
            added = self._speech(other) * gate
            if chance() < 0.2:
                added = fft.irfft(fft.rfft(added) * self._pick(self._rooms))
            foreign = _sounding(added, 0.15, 7)
            added *= 10 ** (uniform(-14, 7) / 20)
            if kind < 0.45:
                two_voices = foreign & maximum_filter1d(_sounding(voice, 0.15, 7), 5)
            else:
                voice *= 1 - gate
        elif kind < 0.77:
            make = self._pick([self._rustle, self._rustle, self._throat, self._throat, self._own, self._own])
            gate = self._gate(self._log_uniform(0.4, 1.6 if make == self._throat else 4))
            added = make(gate)
            foreign = _sounding(added, abs(added).max() / 12, 7)
            noise = foreign & (make != self._own)
            if make != self._rustle or chance() < 0.5:
                voice *= 1 - maximum_filter1d(gate, int(uniform(1, 8000)))
        elif kind < 0.88:
            gate = self._gate(uniform(0.8, 4.5))
            added = self._machine() * gate
            foreign = machine = _sounding(added, abs(added).max() / 12, 7)
            if chance() < 0.35:
                voice *= 1 - gate
        alone = (peaks(voice) > 0.15) & ~foreign
        samples = voice + added
        if chance() < 0.25:
            samples = fft.irfft(fft.rfft(samples) * self._pick(self._rooms))
        samples += np.roll(self._pick(self._hums), self.random.integers(SAMPLES)) * 10 ** uniform(-3.5, -1.2)
        if chance() < 0.05:
            samples = samples.clip(-(limit := uniform(0.4, 1)), limit)
        return Scene(samples, two_voices, noise, machine, alone)

    def _pick(self, choices: Sequence):  # type: ignore[no-untyped-def]
        return choices[self.random.integers(len(choices))]

    def _speech(self, speaker: int) -> np.ndarray:
        voice = self.voices[speaker]
        start = self.random.integers(max(len(voice) - SAMPLES, 1))
        return np.resize(voice[start : start + SAMPLES], SAMPLES).astype(np.float32)

    def _noise(self) -> np.ndarray:
        return self._white[self.random.integers(len(self._white) - SAMPLES) :][:SAMPLES]

    def _wander(self, hertz: float) -> np.ndarray:
        """A random curve of about unit size, with so many turns a second."""
        width = max(int(RATE / hertz), 2)
        points = self._noise()[: SAMPLES // width + 2]
        ramp = np.arange(width, dtype=np.float32) / width
        return (points[:-1, None] + np.diff(points)[:, None] * ramp).ravel()[:SAMPLES]

    def _gate(self, seconds: float) -> np.ndarray:
        start = self.random.uniform(-0.3, max(SAMPLES / RATE - seconds, 0) + 0.3)
        return (np.minimum(_TIMES - start, start + seconds - _TIMES) * 100).clip(0, 1)

    def _log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.random.random())

    def _band(self, low: float, high: float) -> np.ndarray:
        return 1 / (1 + np.square(low / _HERTZ)) / (1 + np.square(np.square(_HERTZ / high)))

    def _tilt(self) -> np.ndarray:
        return (_HERTZ + 50) ** -self.random.uniform(0, 1.2)

    def _resonances(self, *ranges: tuple[float, float]) -> np.ndarray:
        centres = [self.random.uniform(*each) for each in ranges]
        return sum(1 / (1 + abs(_HERTZ - each) / self.random.uniform(40, 250)) for each in centres)

    def _shaped(self, sound: np.ndarray, gains: np.ndarray) -> np.ndarray:
        shaped = fft.irfft(fft.rfft(sound) * gains)
        return shaped / (shaped.std() + 1e-9)

    def _at(self, sound: np.ndarray, lowest_db: float, highest_db: float) -> np.ndarray:
        return sound * (10 ** (self.random.uniform(lowest_db, highest_db) / 20) / (abs(sound).max() + 1e-9))

    def _room(self) -> np.ndarray:
        echo = self._noise() * np.exp(-6.9 * _TIMES / self.random.uniform(0.15, 0.9)) * (_TIMES > 0.004)
        echo *= 10 ** (self.random.uniform(-15, 3) / 20) / np.linalg.norm(echo)
        echo[0] = 1
        return fft.rfft(echo / np.linalg.norm(echo))

    def _pulses(self, hertz: float, jitter: float) -> np.ndarray:
        drift = self._log_uniform(0.005, 0.06) * self._wander(6)
        cycles = np.cumsum(hertz / RATE * np.exp(jitter * self._wander(hertz) + drift))
        return np.diff(np.floor(cycles), prepend=0).astype(np.float32) * np.exp(jitter * self._noise())

    def _rustle(self, gate: np.ndarray) -> np.ndarray:
        uniform, curve = self.random.uniform, self._wander(self._log_uniform(12, 400))
        envelope = np.exp(uniform(0.7, 1.6) * curve) if uniform() < 0.5 else abs(curve) ** uniform(1, 3)
        envelope = (envelope + uniform(0, 0.2)) * np.exp(uniform(0, 0.7) * self._wander(5))
        band = self._band(self._log_uniform(300, 3500), uniform(3500, 12000))
        return self._at(self._shaped(self._noise() * envelope, band) * gate, -18, 6)

    def _throat(self, gate: np.ndarray) -> np.ndarray:
        uniform = self.random.uniform
        flutter = 1 + uniform(0.3, 1) * np.sin(2 * np.pi * uniform(18, 70) * _TIMES + self._wander(15))
        source = self._noise() * flutter * uniform(0.02, 0.15)
        if uniform() < 0.6:
            source += self._pulses(uniform(45, 150), uniform(0.15, 0.5))
        shape = self._band(uniform(60, 250), self._log_uniform(500, 2500))
        if uniform() < 0.6:
            shape *= self._resonances((200, 600), (700, 1600))
        phase = (_TIMES - _TIMES[gate.argmax()]) / uniform(0.2, 0.7) % 1
        bursts = np.sin(np.pi * phase ** uniform(0.3, 1)).clip(0) ** uniform(0.3, 2)
        return self._at(self._shaped(source, shape) * bursts * gate, -12, 5)

    def _machine(self) -> np.ndarray:
        """A tune or a buzzer."""
        uniform, is_tune = self.random.uniform, self.random.random() < 0.65
        note = int(RATE * self._log_uniform(0.08, 0.5))
        steps = self.random.integers(0, 13, SAMPLES // note + 1).repeat(note)[:SAMPLES] * is_tune
        lowest = self._log_uniform(160, 1000) if is_tune else self._log_uniform(50, 500)
        cycles = np.cumsum(lowest / RATE * 2 ** (steps / 12))
        numbers = np.arange(1, self.random.integers(2, 6) if is_tune else min(6000 / lowest, 60))
        sizes = numbers ** -uniform(0.5, 2.5 if is_tune else 1.5) * np.where(numbers % 2, 1, uniform(0, 1))
        cycle = sizes @ np.sin(np.outer(numbers, np.arange(1024) / 1024 * 2 * np.pi))
        fading = np.exp(-uniform(-1, 3) * is_tune * (np.arange(SAMPLES) % note) / note).clip(max=1)
        return self._at((cycle[(cycles % 1 * 1024).astype(int)] * fading).astype(np.float32), -16, 5)

    def _own(self, gate: np.ndarray) -> np.ndarray:
        """A loud breath, a drawn-out hiss or a held vowel, which may creak."""
        uniform = self.random.uniform
        swell = (np.sin(np.pi * np.cumsum(gate) / (gate.sum() + 1)).clip(0) * gate) ** uniform(0.1, 1)
        swell *= np.exp(0.15 * self._wander(8))
        if (kind := uniform()) < 0.3:
            shape = self._resonances((500, 1000), (1200, 2000), (2200, 3500)) * self._band(500, 5000)
            return self._at(self._shaped(self._noise(), shape) * swell, -28, -6)
        if kind < 0.55:
            shape = self._band(uniform(1500, 5000), 8000) ** 2 * self._resonances((2500, 7000))
            return self._at(self._shaped(self._noise(), shape) * swell, -22, 0)
        source = (
            self._pulses(self._log_uniform(55, 260), uniform(0, 0.32) ** 2) + uniform(0, 0.03) * self._noise()
        )
        shape = self._resonances((300, 800), (1000, 1800), (2300, 2900)) ** 2 * self._band(100, 2500)
        return self._at(self._shaped(source, shape) * swell, -14, 2)

    def _impaired(self, voice: np.ndarray) -> np.ndarray:
        """Rough, with a second pitch, whispery, electric or slow; throughout, or only now and then."""
        uniform, changed = self.random.uniform, voice
        for kind in self.random.choice(6, self.random.integers(1, 3), replace=False):
            if kind == 0:
                shift = uniform(1, 6) * self._wander(uniform(60, 300)) + uniform(0, 25) * self._wander(12)
                changed = _read_at(changed, np.arange(SAMPLES) + shift)
                changed *= np.exp(uniform(0, 0.4) * self._wander(150))
            elif kind == 1:
                beat = np.sin(2 * np.pi * uniform(20, 130) * _TIMES + uniform(0, 4) * self._wander(6))
                changed = changed * (1 + uniform(0.3, 1) * beat)
            elif kind == 2:
                changed = changed + uniform(0.3, 0.9) * _in_grains(changed, uniform(0.7, 1.35), 1)
            elif kind == 3:
                share = min(uniform(0.3, 1.3), 1)
                changed = (1 - share) * changed + share * self._driven_by(changed, self._noise())
            elif kind == 4:
                source = np.diff(np.floor(_TIMES * uniform(70, 180)), prepend=0).astype(np.float32)
                changed = self._driven_by(changed, source / source.std())
            else:
                changed = _in_grains(changed, 1, uniform(0.3, 0.8))
        share = 1 if uniform() < 0.6 else (0.5 + 2 * self._wander(2)).clip(0, 1)
        return at_unit_level(share * changed + (1 - share) * voice)

    def _driven_by(self, voice: np.ndarray, source: np.ndarray) -> np.ndarray:
        """The same speech from another source than the vocal folds."""
        window = np.sin(np.pi * (np.arange(128, dtype=np.float32) + 0.5) / 128)
        halves = []
        for shift in (0, 64):
            sizes = abs(fft.rfft(np.roll(voice, shift).reshape(-1, 128) * window))
            sizes *= np.minimum(np.arange(65, dtype=np.float32) / 5, 1)
            drive = fft.rfft(np.roll(source, shift).reshape(-1, 128)) / 8
            halves.append(np.roll((fft.irfft(sizes * drive) * window).ravel(), -shift))
        return halves[0] + halves[1]


def _read_at(sound: np.ndarray, places: np.ndarray) -> np.ndarray:
    before = places.clip(0, len(sound) - 2).astype(np.int32)
    return sound[before] + (sound[before + 1] - sound[before]) * (places - before).clip(0, 1).astype("f4")


def _in_grains(voice: np.ndarray, pitch: float, pace: float) -> np.ndarray:
    """At another pitch or pace, by overlapping grains of 64 ms."""
    offsets = np.arange(-512, 512)
    places = np.arange(0, SAMPLES + 1, 512)[:, None] * pace + offsets * pitch
    grains = _read_at(voice, places) * np.hanning(1024).astype(np.float32)
    return (grains[:-1, 512:] + grains[1:, :512]).ravel()
