"""Sounds that no speaker makes in a task: coughs, knocks and clicks, and a machine's tones."""

import numpy as np

from afdb.acoustics.periodicity import voice_tracks
from afdb.acoustics.spectrum import HOP, RATE
from afdb.acoustics.stretches import runs_of, widened
from afdb.acoustics.windows import hann

# Levels are peak levels in dB over the typical syllable's. Real speech reaches 15, and 11 without voice.
_ANY_SOUND_DB, _UNVOICED_DB, _LOUD_DB = 18, 13, 2
# No speech sound is both unvoiced and loud for this long.
_LONG_FRAMES = 12
# A sound has voice if its periodicity reaches this within so many dB of its peak.
_VOICED, _TOP_DB = 0.5, 5
# Voice tells a noise from speech only if the speaker's syllables, at so many frames, mostly have this much.
_CLEAR_VOICE, _SAMPLED_FRAMES = 0.78, 40
_SYLLABLE_FRAMES, _SILENT_DB = 24, -200.0
# What is loud for this long in all is the speech itself, beside a fainter voice.
_ENOUGH_SPEECH_FRAMES = 300
# A sound is heard in the scores this far from it, and dies away for this share of its length.
_MARGIN_FRAMES, _TAIL = 6, 0.5

# Tones are sought in windows of two frames. Below the lowest, a pure and steady sound may be a voice.
_WIDTH, _LOWEST_TONE_HZ, _SHORTEST_TONE = 2 * HOP, 300, 5
# A tone's share of the power, the most that may lie below it, as a voice's lower harmonics do, and its level.
_TONE_SHARE, _UNDER_TONE, _FAINTEST_TONE_DB = 0.4, 0.03, -30
# The most that its level changes between windows, and that is left of it just before and after.
_TONE_STEP_DB, _AROUND_TONE = 3, 0.5
# Speech under a long tone makes it waver this much. A short one must be far steadier, since a voice can be.
_WAVERING, _LONG_TONE = 0.03, 18
_BLOCK_WINDOWS = 2048

# Noises that last this long in one pause take this much quiet on each side, but leave the pause its edges.
_COUGH_FRAMES, _BREATH_FRAMES, _OWN_PAUSE_FRAMES = 30, 20, 15

# A recording that seems to hold more intrusions than this share of its sound is just an unusual one.
_LARGEST_SHARE = 0.5


def find_intrusions(samples: np.ndarray, speech: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame of 16 kHz samples, whether it holds a noise, and whether it holds a tone.

    `speech` marks the frames in which the estimator heard anything.
    """
    nothing = np.zeros(len(speech), dtype=bool)
    if not speech.any():
        return nothing, nothing
    # The last frame takes in what is left of the samples.
    starts = np.minimum(np.arange(len(speech)) * HOP, len(samples) - 1)
    levels = 20 * np.log10(
        (np.maximum.reduceat(samples, starts) - np.minimum.reduceat(samples, starts)) / 2 + 1e-10
    )
    syllables = _running_peak(levels, _SYLLABLE_FRAMES)
    tones = _tones(samples, len(speech), np.median(syllables[speech]) + _FAINTEST_TONE_DB)
    if not (rest := speech & ~widened(tones, _SYLLABLE_FRAMES // 2)).any():
        return nothing, nothing
    noises = _noises(samples, np.where(widened(tones, 2), _SILENT_DB, levels), syllables[rest])
    if np.mean((noises | tones)[speech]) > _LARGEST_SHARE:
        return nothing, nothing
    tones = widened(tones, _MARGIN_FRAMES)
    return widened(noises, _MARGIN_FRAMES) & ~tones, tones


def _running_peak(levels: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(levels, (width // 2, width - width // 2 - 1), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, width).max(axis=1)


def _noises(samples: np.ndarray, levels: np.ndarray, syllables: np.ndarray) -> np.ndarray:
    """Loud stretches that are far louder than any speech, or that lack the voice that the speech has."""
    typical = np.median(syllables)
    loudest_speech = max(typical, np.sort(syllables)[-_ENOUGH_SPEECH_FRAMES:][0])
    loud, unvoiced = np.zeros((2, len(levels)), dtype=bool)
    for first, end in runs_of(widened(levels > typical + _LOUD_DB, 1)):
        peak, with_tail = levels[first:end].max(), slice(first, end + int(_TAIL * (end - first)))
        if peak > loudest_speech + _ANY_SOUND_DB:
            loud[with_tail] = True
        elif peak > typical + _UNVOICED_DB or end - first >= _LONG_FRAMES + 2:
            top = first + np.flatnonzero(levels[first:end] > peak - _TOP_DB)
            unvoiced[with_tail] |= np.median(_periodicity(samples, top, 5)) < _VOICED
    if not unvoiced.any():
        return loud
    nuclei = np.flatnonzero((levels > typical - _TOP_DB) & ~loud & ~unvoiced)
    is_voiced = len(nuclei) and np.median(_periodicity(samples, nuclei, _SAMPLED_FRAMES)) > _CLEAR_VOICE
    return loud | unvoiced if is_voiced else loud


def with_breaths(noises: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """The noises with the quiet that a cough takes: between two, and a breath beyond the speaker's pause."""
    result = noises.copy()
    for first, end in runs_of(~speech | noises) if noises.any() else ():
        if noises[first:end].sum() >= _COUGH_FRAMES:
            inner = slice(first + _OWN_PAUSE_FRAMES, end - _OWN_PAUSE_FRAMES)
            result[inner] |= widened(noises[first:end], _BREATH_FRAMES)[_OWN_PAUSE_FRAMES:-_OWN_PAUSE_FRAMES]
    return result


def _periodicity(samples: np.ndarray, frames: np.ndarray, count: int) -> np.ndarray:
    """That of `count` frames, spread over these."""
    frames, start = (
        frames[np.linspace(0, len(frames) - 1, count + 2)[1:-1].astype(int)],
        max(frames[0] - 3, 0),
    )
    return voice_tracks(samples[start * HOP : (frames[-1] + 4) * HOP], frames - start)["periodicity_low"]


def _tones(samples: np.ndarray, frame_count: int, faintest_db: float) -> np.ndarray:
    """Stretches in which one line leads the spectrum, with a steadier frequency and level than a voice's."""
    windows = samples[: len(samples) // _WIDTH * _WIDTH].reshape(-1, _WIDTH)
    tones = np.zeros(frame_count, dtype=bool)
    if not len(windows):
        return tones
    blocks = [_lines(windows[at : at + _BLOCK_WINDOWS]) for at in range(0, len(windows), _BLOCK_WINDOWS)]
    peaks, decibels, share, under = np.hstack(blocks)
    leading = (share > _TONE_SHARE) & (peaks * RATE / _WIDTH >= _LOWEST_TONE_HZ) & (decibels > faintest_db)
    goes_on = (
        leading[1:] & leading[:-1] & (abs(np.diff(peaks)) <= 1) & (abs(np.diff(decibels)) < _TONE_STEP_DB)
    )
    for first, end in runs_of(goes_on) + np.array([0, 1]):
        if end - first >= _SHORTEST_TONE and np.quantile(under[first:end], 0.25) < _UNDER_TONE:
            # The tone fills a part of the windows beside these.
            tones[max(2 * first - 2, 0) : 2 * end + 2] |= _is_machine_made(
                windows, first, end, int(peaks[first])
            )
    return tones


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
    """Each window's strongest bin, that line's level and share of the power, and the share below it."""
    power = np.square(np.abs(np.fft.rfft(windows * hann(_WIDTH), norm="forward")))
    power[:, :2] = 0
    peaks, rows = power.argmax(axis=1), np.arange(len(power))
    summed = np.cumsum(power, axis=1)
    under, through = (summed[rows, np.clip(peaks + step, 0, power.shape[1] - 1)] for step in (-3, 2))
    total = summed[:, -1] + 1e-30
    decibels = 10 * np.log10(16 / 1.5 * (through - under) + 1e-30)
    return np.array([peaks, decibels, (through - under) / total, under / total])
