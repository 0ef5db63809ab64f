"""How long a held voice goes on, also under a ring or a tune.

Such a sound adds a few strong lines to the spectrum. So no line may count for much: the voice is followed by
the whole comb of its harmonics, and by the level of the middling frequencies.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from afdb.acoustics.periodicity import periodicity
from afdb.acoustics.spectrum import RATE
from afdb.acoustics.stretches import bridged, run_round
from afdb.acoustics.windows import windowed_blocks

_WIDTH, _BINS = 1024, slice(4, 132)
_HERTZ = np.fft.rfftfreq(_WIDTH, 1 / RATE)[_BINS]
# Six pitches to a semitone. A held voice stays within two semitones.
_COMBS = np.cos(2 * np.pi * _HERTZ[:, None] / np.geomspace(60, 480, 217)).astype(np.float32)
_REACH = 12
_SMOOTHING = np.exp(-(((_HERTZ[:, None] - _HERTZ) / 150) ** 2)).astype(np.float32)
_SMOOTHING /= _SMOOTHING.sum(axis=0)
# In dB: the most that a line stands out, and how far under the vowel's a level is loud, or still its voice's.
_LINE_DB, _LOUD_DB, _VOICE_DB = 10, 12, 18
# The comb fits this well, and this share as well as in the vowel.
_LEAST_FIT, _FIT_SHARE = 0.2, 0.4
_BREAK_FRAMES, _SHORTEST_PIECE_FRAMES, _SHORTEST_FRAMES = 3, 20, 50
# A vowel's length may be in doubt by a cough, or by this share.
_COUGH_FRAMES, _UNKNOWN_SHARE = 40, 0.05
# A second sound takes this much from the periodicity.
_LESS_PERIODIC = 0.1


@dataclass(frozen=True)
class Phonation:
    """The voice in 16 kHz samples that have nothing silenced. Frames that are `aside` hold other sounds."""

    samples: np.ndarray
    aside: np.ndarray

    def span_of(self, first: int, end: int) -> tuple[int, int] | None:
        """The first frame and the end of the voice of a held vowel. None if another sound hides either."""
        frames = np.arange(first, end)[~self.aside[first:end]]
        is_loud, has_body, goes_on = self._judged(frames)
        # The vowel may have grown into a ring that sounds alone.
        goes_on[first:end] |= ~is_loud[first:end] | has_body[first:end] | self.aside[first:end]
        run = run_round(bridged(goes_on, _BREAK_FRAMES), frames)
        # Talk has brief moments at the vowel's pitch.
        first = int(run[0]) if not 0 < first - run[0] < _SHORTEST_PIECE_FRAMES else first
        end = int(run[-1]) + 1 if not 0 < run[-1] + 1 - end < _SHORTEST_PIECE_FRAMES else end
        hidden = is_loud & has_body & self.aside
        hidden[first:end] = True
        unknown = hidden[run_round(bridged(hidden, 2 * _BREAK_FRAMES), frames)].sum() - (end - first)
        return (first, end) if unknown < max(_COUGH_FRAMES, _UNKNOWN_SHARE * (end - first)) else None

    def is_covered(self, held: tuple[int, int], whole: tuple[int, int]) -> bool:
        """Whether the `held` part of a voice is louder and less periodic than its rest, as under a tone."""
        own = np.arange(*held)[~self.aside[slice(*held)]]
        rest = np.setdiff1d(np.arange(*whole)[~self.aside[slice(*whole)]], own)
        if len(rest) < _SHORTEST_PIECE_FRAMES or np.median(self._tracks[0][own]) < np.median(
            self._tracks[0][rest]
        ):
            return False
        in_own, in_rest = (np.median(periodicity(self.samples, frames[::4])) for frames in (own, rest))
        return bool(in_own < in_rest - _LESS_PERIODIC)

    @cached_property
    def is_held(self) -> bool:
        """Whether one pitch lasts through most of the sound, whatever else is heard."""
        level = self._tracks[0]
        loud = np.flatnonzero(level > np.quantile(level, 0.9) - _LOUD_DB)
        run = run_round(bridged(self._judged(loud)[2], _BREAK_FRAMES), loud)
        return len(run) >= max(_SHORTEST_FRAMES, len(loud) / 2)

    def _judged(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Masks: what is about as loud as these frames, has their voice's level, and has its pitch too."""
        level, body, fits = self._tracks
        pitch = int(fits[frames].clip(min=0).mean(axis=0).argmax())
        fit = np.convolve(
            fits[:, max(pitch - _REACH, 0) : pitch + _REACH + 1].max(axis=1), np.ones(5) / 5, "same"
        )
        under, body_under = np.median(level[frames]) - level, np.median(body[frames]) - body
        # A voice that fades loses its level too.
        has_body = body_under < np.where(under < _LOUD_DB / 2, _LOUD_DB, _VOICE_DB)
        has_pitch = fit > max(_LEAST_FIT, _FIT_SHARE * np.median(fit[frames]))
        return under < _LOUD_DB, has_body, has_body & has_pitch

    @cached_property
    def _tracks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each frame's level and its middling frequencies' in dB, and its correlation with each comb."""
        blocks = windowed_blocks(self.samples, np.arange(len(self.aside)), _WIDTH)
        power = np.concatenate([np.abs(np.fft.rfft(block)[:, _BINS]) ** 2 for block in blocks]) + 1e-20
        decibels = 10 * np.log10(power)
        ripple = (decibels - decibels @ _SMOOTHING).clip(-_LINE_DB, _LINE_DB)
        ripple /= np.linalg.norm(ripple, axis=1, keepdims=True) + 1e-9
        fits = ripple @ _COMBS / np.linalg.norm(_COMBS, axis=0)
        return 10 * np.log10(power.sum(axis=1)), np.quantile(decibels, 0.6, axis=1), fits
