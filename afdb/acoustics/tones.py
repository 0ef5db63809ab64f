"""A machine's sounds: beeps, ringing telephones and buzzers. Each is steadier than a voice can be."""

from typing import NamedTuple

import numpy as np

from afdb.acoustics.spectrum import HOP, RATE
from afdb.acoustics.stretches import bridged, running_peak, runs_of, widened
from afdb.acoustics.windows import hann

# Lines are sought in windows of two frames. Below the lowest, a pure and steady sound may be a voice.
_WIDTH, _LOWEST_TONE_HZ, _SHORTEST_TONE = 2 * HOP, 300, 5
# A tone's share of the power, and the most that may lie below it, as a voice's lower harmonics do.
_TONE_SHARE, _UNDER_TONE = 0.4, 0.03
# The most that its level changes between windows, and that is left of it just before and after.
_TONE_STEP_DB, _AROUND_TONE = 3, 0.5
# Speech under a long tone makes it waver this much. A short one must be far steadier, since a voice can be.
_WAVERING, _LONG_TONE = 0.03, 18
_BLOCK_WINDOWS = 2048

# A voice has its fundamental below this, and a ring's notes lie above it.
_HIGHEST_VOICE_HZ, _OF_VOICE = 600, 0.01
# A bell has several lines, and a room's echo adds the last note's.
_NOTE_SHARE = 0.25
# A note is held if its frequency changes by less than this share. A ring holds so many windows, and has gaps.
_HELD, _HELD_WINDOWS, _HELD_SHARE, _RING_GAP = 0.002, 8, 0.15, 4

# A buzz keeps its level within so many dB for so many frames. A longer one may be an electrolarynx's vowel.
_BUZZ_DB, _SHORTEST_BUZZ, _LONGEST_BUZZ = 1.5, 40, 200
# It is switched on and off, and its end has the very waveform of its start.
_SWITCHED_DB, _SAME_WAVE = 6, 0.93


class _Lines(NamedTuple):
    """Each window's strongest line. `share`, `under` it and `of_voice` are shares of the window's power."""

    peak: np.ndarray
    hertz: np.ndarray
    decibels: np.ndarray
    share: np.ndarray
    under: np.ndarray
    of_voice: np.ndarray


def find_tones(samples: np.ndarray, levels: np.ndarray, faintest_db: float) -> tuple[np.ndarray, np.ndarray]:
    """For each frame of 16 kHz samples, whether it holds a tone, and whether a buzz as long as a held vowel.

    `levels` are the frames' peaks.
    """
    buzzes = _buzzes(samples, levels, faintest_db)
    long_buzzes = np.zeros_like(buzzes)
    for first, end in runs_of(buzzes):
        long_buzzes[first:end] = end - first > _LONGEST_BUZZ
    tones = buzzes & ~long_buzzes
    windows = samples[: len(samples) // _WIDTH * _WIDTH].reshape(-1, _WIDTH)
    if not len(windows):
        return tones, long_buzzes
    blocks = [_lines(windows[at : at + _BLOCK_WINDOWS]) for at in range(0, len(windows), _BLOCK_WINDOWS)]
    lines = _Lines(*np.hstack(blocks))
    audible = lines.decibels > faintest_db
    for first, end in (*_beeps(windows, lines, audible), *_rings(lines, audible)):
        # The tone fills a part of the windows beside these.
        tones[max(2 * first - 2, 0) : 2 * end + 2] = True
    return tones, long_buzzes


def _beeps(windows: np.ndarray, lines: _Lines, audible: np.ndarray) -> list[tuple[int, int]]:
    """Runs of windows in which one line leads, with a steadier frequency and level than a voice's."""
    leading = audible & (lines.share > _TONE_SHARE) & (lines.peak * RATE / _WIDTH >= _LOWEST_TONE_HZ)
    stays = (abs(np.diff(lines.peak)) <= 1) & (abs(np.diff(lines.decibels)) < _TONE_STEP_DB)
    return [
        (first, end)
        for first, end in runs_of(leading[1:] & leading[:-1] & stays) + np.array([0, 1])
        if end - first >= _SHORTEST_TONE
        and np.quantile(lines.under[first:end], 0.25) < _UNDER_TONE
        and _is_machine_made(windows, first, end, int(lines.peak[first]))
    ]


def _rings(lines: _Lines, audible: np.ndarray) -> list[tuple[int, int]]:
    """Runs of windows with high notes that alternate or die away, but each hold their frequency."""
    notes = audible & (lines.share > _NOTE_SHARE) & (lines.hertz > _HIGHEST_VOICE_HZ)
    held = notes & (abs(np.diff(lines.hertz, prepend=0)) < _HELD * lines.hertz)
    alone = held & (lines.of_voice < _OF_VOICE)
    rings = []
    for first, end in runs_of(bridged(notes, _RING_GAP)):
        at = first + np.flatnonzero(held[first:end])
        if (
            len(at) >= max(_HELD_WINDOWS, _HELD_SHARE * (end - first))
            and alone[at].sum() >= _HELD_WINDOWS / 2
        ):
            # The run may begin and end in a vowel's strong harmonics.
            rings.append((max(first, at[0] - 2), min(end, at[-1] + 2)))
    return rings


def _buzzes(samples: np.ndarray, levels: np.ndarray, faintest_db: float) -> np.ndarray:
    """The frames of sounds of any pitch and timbre that repeat themselves exactly."""
    buzzes = np.zeros(len(levels), dtype=bool)
    # Two close tones beat within this many frames.
    crests = running_peak(levels, 4)
    is_level = running_peak(crests, _SHORTEST_BUZZ) + running_peak(-crests, _SHORTEST_BUZZ) < _BUZZ_DB
    for first, end in runs_of(widened(is_level & (crests > faintest_db), _SHORTEST_BUZZ // 2)):
        around = [
            side.min() for side in (levels[max(first - 10, 0) : first], levels[end : end + 10]) if len(side)
        ]
        if max(around, default=np.inf) < crests[first:end].max() - _SWITCHED_DB:
            buzzes[first:end] = repeats_exactly(samples[(first + 4) * HOP : (end - 4) * HOP])
    return buzzes


def repeats_exactly(sound: np.ndarray) -> bool:
    """Whether a sound's first waveform comes again at its end and, unlike under a vibrato, 0.1 s before."""
    sound, reach = sound - sound.mean(), 5 * HOP
    start = sound[: (len(sound) - 3 * reach) // 2]
    ends = (sound[:end][-len(start) - reach :] for end in (len(sound), len(sound) - 2 * reach))
    return all(
        np.correlate(end, start).max() > _SAME_WAVE * len(start) * start.std() * end.std() for end in ends
    )


def _is_machine_made(windows: np.ndarray, first: int, end: int, peak: int) -> bool:
    """Whether a line keeps its phase and amplitude through some windows, and is switched on and off."""
    outside = [at for at in (first - 3, end + 2) if 0 <= at < len(windows)]
    spectra = np.fft.rfft(windows[[*outside, *range(first + 1, end - 1)]] * hann(_WIDTH))
    around, line = np.split(spectra[:, peak], [len(outside)])
    turn = np.angle(np.vdot(line[:-1], line[1:]))
    amplitude = abs(np.mean(line * np.exp(-1j * turn * np.arange(len(line)))))
    wavering = 1 - amplitude / np.sqrt(np.mean(abs(line) ** 2))
    is_steady = wavering < _WAVERING * min(len(line) / _LONG_TONE, 1) ** 3
    return bool(is_steady and abs(around).max(initial=0) < _AROUND_TONE * amplitude)


def _lines(windows: np.ndarray) -> np.ndarray:
    """The rows of `_Lines` for some windows."""
    power = np.square(np.abs(np.fft.rfft(windows * hann(_WIDTH), norm="forward")))
    power[:, :2] = 0
    peaks, rows, last = power.argmax(axis=1), np.arange(len(power)), power.shape[1] - 1
    before, at, after = (np.sqrt(power[rows, np.clip(peaks + step, 0, last)]) for step in (-1, 0, 1))
    # Under a Hann window, this places a pure tone between two bins exactly.
    hertz = (peaks + 2 * (after - before) / (before + 2 * at + after + 1e-30)) * RATE / _WIDTH
    summed = np.cumsum(power, axis=1)
    under, through = (summed[rows, np.clip(peaks + step, 0, last)] for step in (-3, 2))
    total = summed[:, -1] + 1e-30
    decibels = 10 * np.log10(16 / 1.5 * (through - under) + 1e-30)
    of_voice = summed[:, _HIGHEST_VOICE_HZ * _WIDTH // RATE - 2] / total
    return np.array([peaks, hertz, decibels, (through - under) / total, under / total, of_voice])
