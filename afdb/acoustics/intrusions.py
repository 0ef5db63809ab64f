"""Sounds that are no part of a task: coughs, knocks and rustle, a machine's, and another voice at once."""

from typing import NamedTuple

import numpy as np

from afdb.acoustics.listener import STEP_FRAMES, SYLLABLE_FRAMES, listen, peak_levels, usual_peak
from afdb.acoustics.periodicity import periodicity
from afdb.acoustics.spectrum import HOP
from afdb.acoustics.stretches import best_runs, running_peak, runs_of, widened
from afdb.acoustics.tones import find_tones

# Levels are peak levels in dB over the typical syllable's. Real speech reaches 15, and 11 without voice.
_ANY_SOUND_DB, _UNVOICED_DB, _LOUD_DB, _FAINTEST_TONE_DB = 18, 13, 2, -30
# No speech sound is both unvoiced and loud for this long.
_LONG_FRAMES = 12
# A sound has voice if its periodicity reaches this within so many dB of its peak.
_VOICED, _TOP_DB = 0.5, 5
# Voice tells a noise from speech only if the speaker's syllables, at so many frames, mostly have this much.
_CLEAR_VOICE, _SAMPLED_FRAMES = 0.78, 40
_SILENT_DB = -200.0
# What is loud for this long in all is the speech itself, beside a fainter voice.
_ENOUGH_SPEECH_FRAMES = 300
# A sound is heard in the scores this far from it, and dies away for this share of its length.
_MARGIN_FRAMES, _TAIL = 6, 0.5


# Noises that last this long in one pause take this much quiet on each side, but leave the pause its edges.
_COUGH_FRAMES, _BREATH_FRAMES, _OWN_PAUSE_FRAMES = 30, 20, 15

# A recording that seems to hold more intrusions than this share of its sound is just an unusual one.
_LARGEST_SHARE = 0.5
# But a tone is sure, if this much other sound shows that it is not what was to be recorded.
_BESIDE_TONE_FRAMES = 80


class _Proof(NamedTuple):
    """What the listener's log odds must show, for a stretch to be set aside.

    The stretch lasts while they lie over `edge`. Their excess over `doubt` must add up to `enough`. It counts
    only as far as they lie `beyond` those of the other speech, so an unusual voice is its own yardstick.
    """

    edge: float
    doubt: float
    beyond: float
    enough: float
    margin_frames: int


_TWO_VOICES, _NOISE, _MACHINE = _Proof(-2, 0, 4, 18, 10), _Proof(0, 0, 5, 25, 4), _Proof(-1, 0, 5, 50, 8)
# The least and the most that a step's log odds count, and what it costs to begin or end a stretch.
_ODDS, _EDGE_COST = (-6, 4), 12
# With less other speech than this, nothing shows what the voice is like.
_YARDSTICK_STEPS = 30
# A machine of which this share is known as a tone or a noise is just that.
_SAME_SOUND = 0.7


class Intrusions(NamedTuple):
    """Masks of frames. A `tone` is surely none of the speaker's, but a `machine` may be a held vowel."""

    noise: np.ndarray
    tone: np.ndarray
    machine: np.ndarray
    overlap: np.ndarray


def find_intrusions(samples: np.ndarray, speech: np.ndarray) -> Intrusions:
    """Those in 16 kHz samples. `speech` marks the frames in which the estimator heard anything."""
    nothing = Intrusions(*np.zeros((4, len(speech)), dtype=bool))
    if not speech.any():
        return nothing
    levels = peak_levels(samples, len(speech))
    tones, buzzes = find_tones(samples, levels, usual_peak(levels, speech) + _FAINTEST_TONE_DB)
    if not (rest := speech & ~widened(tones, SYLLABLE_FRAMES // 2)).any():
        return nothing
    syllables = running_peak(levels, SYLLABLE_FRAMES)[rest]
    noises = _noises(samples, np.where(widened(tones, 2), _SILENT_DB, levels), syllables)
    if np.mean((noises | tones)[speech]) > _LARGEST_SHARE:
        noises, tones = nothing.noise, tones & (rest.sum() >= _BESIDE_TONE_FRAMES)
    noises, tones = widened(noises, _MARGIN_FRAMES), widened(tones, _MARGIN_FRAMES)
    heard, rest = listen(samples, len(speech), float(np.median(syllables))), speech & ~noises & ~tones
    noises = (noises | _proven(heard.noise, rest, _NOISE)) & ~tones
    machine = _proven(heard.machine, rest & ~buzzes, _MACHINE)
    if (rest & ~buzzes).sum() >= _BESIDE_TONE_FRAMES:
        machine |= widened(buzzes, _MARGIN_FRAMES)
    for first, end in runs_of(machine):
        if (noises | tones)[first:end].mean() > _SAME_SOUND:
            machine[first:end] = False
    machine &= ~noises & ~tones
    known = noises | tones | machine
    overlap = _proven(
        np.where(known[::STEP_FRAMES], _ODDS[0], heard.two_voices), speech & ~known, _TWO_VOICES
    )
    return Intrusions(noises, tones, machine, overlap & ~known)


def _proven(odds: np.ndarray, speech: np.ndarray, proof: _Proof) -> np.ndarray:
    """The frames in which the listener surely hears a sound that the rest of the `speech` lacks."""
    found, counted = np.zeros(len(speech), dtype=bool), odds.clip(*_ODDS)
    if (counted - proof.doubt).clip(min=0).sum() < proof.enough:
        return found
    likely = best_runs(counted - proof.edge, np.full(len(odds), _EDGE_COST))
    # A second sound of the kind is no yardstick for the first, but a doubtful stretch is.
    plain = np.flatnonzero(speech[::STEP_FRAMES] & ~(likely & (odds > _ODDS[1])))
    for first, end in runs_of(likely):
        if len(usual := odds[plain[(plain < first) | (plain >= end)]]) >= _YARDSTICK_STEPS:
            excess = counted[first:end] - max(proof.doubt, np.quantile(usual, 0.75) + proof.beyond)
            found[first * STEP_FRAMES : end * STEP_FRAMES] = excess.clip(min=0).sum() >= proof.enough
    # What fills most of the speech is the voice itself, unless plenty of plain speech is left.
    is_voice = found[speech].mean() > _LARGEST_SHARE and (speech & ~found).sum() < _ENOUGH_SPEECH_FRAMES
    return widened(found & ~is_voice, proof.margin_frames)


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
