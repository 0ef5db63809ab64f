"""Sounds that no speaker makes in a task: coughs, knocks and clicks, and a machine's tones."""

import numpy as np

from afdb.acoustics.periodicity import periodicity
from afdb.acoustics.spectrum import HOP
from afdb.acoustics.stretches import running_peak, runs_of, widened
from afdb.acoustics.tones import find_tones

# Levels are peak levels in dB over the typical syllable's. Real speech reaches 15, and 11 without voice.
_ANY_SOUND_DB, _UNVOICED_DB, _LOUD_DB, _FAINTEST_TONE_DB = 18, 13, 2, -30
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
    syllables = running_peak(levels, _SYLLABLE_FRAMES)
    tones = find_tones(samples, levels, np.median(syllables[speech]) + _FAINTEST_TONE_DB)
    if not (rest := speech & ~widened(tones, _SYLLABLE_FRAMES // 2)).any():
        return nothing, nothing
    noises = _noises(samples, np.where(widened(tones, 2), _SILENT_DB, levels), syllables[rest])
    if np.mean((noises | tones)[speech]) > _LARGEST_SHARE:
        return nothing, nothing
    tones = widened(tones, _MARGIN_FRAMES)
    return widened(noises, _MARGIN_FRAMES) & ~tones, tones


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
    return periodicity(samples[start * HOP : (frames[-1] + 4) * HOP], frames - start)
