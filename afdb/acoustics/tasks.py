"""Where a recording holds a held vowel or repeated syllables, and which tasks it sounds like."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from afdb.acoustics.periodicity import periodicity, voice_tracks
from afdb.acoustics.spectrum import HOP
from afdb.acoustics.stretches import bridged, run_round, runs_of
from afdb.acoustics.syllables import (
    Train,
    band_levels,
    dips_between,
    find_syllables,
    find_trains,
    interval_cv,
    timbres,
    usual_level,
    vowel_level,
)
from afdb.acoustics.tones import repeats_exactly

# In dB under the usual level: what is surely a voice, a vowel beside louder talk, and how far it may fade.
_BODY_DB, _QUIET_VOWEL_DB, _FADED_DB = 12, 20, 30
# The level of a vowel's core stays within this range.
_LEVEL_DB, _TRIED_CORES, _SHORTEST_PIECE_FRAMES = 9, 6, 20
_SHORTEST_HELD_FRAMES, _PLAINLY_HELD_FRAMES, _LONG_HELD_FRAMES, _BREAK_FRAMES = 50, 100, 150, 8
# A held vowel's timbre mostly lies within so many dB of its median. No speech goes on for long without a dip,
# so a long one may waver more.
_STEADY_DB, _WAVERING_DB = 3.5, 4.5
_TRIED_FRAMES, _VOICED, _SAME_PITCH_SEMITONES = 30, 0.5, 4
# A train's vowels are the same under the first variety, and differ over the second. Between, rhythm decides.
_SAME_DB, _VARIED_DB = 1.5, 4.0
_METRONOMIC, _EVEN = 0.09, 0.16
# Dips that are surely no closures, that are more than a tremor, and that surely are closures.
_WOBBLE_DB, _TREMOR_DB, _CLOSURE_DB = 2, 6, 9
# A closure is full from this dip.
CLOSED_DB = 15
_FEWEST_SYLLABLES, _MANY_SYLLABLES, _NEARLY_ALL = 6, 12, 0.85


@dataclass(frozen=True)
class Performance:
    """What a speaker does in 16 kHz samples. The frames that are `aside` do not count.

    Sounds are followed by their `vowel_level`, unless another `level` is given.
    """

    samples: np.ndarray
    aside: np.ndarray
    level: np.ndarray | None = None

    @cached_property
    def sounds_like(self) -> str | None:
        """The tasks that it can be, joined by `or`; None unless it is plainly no other.

        Poor speech must never be taken for another task, so each verdict needs what speech cannot have: one
        timbre throughout, or one syllable over and over.
        """
        if not self._body.any():
            return None
        syllables = _count(self._trains)
        repeated = _count([train for train in self._trains if _repeats(train)])
        is_repeated = repeated >= max(_MANY_SYLLABLES, _NEARLY_ALL * len(self._syllables))
        is_held = self._held_share > _NEARLY_ALL and np.ptp(self.held_vowel or (0, 0)) >= _PLAINLY_HELD_FRAMES
        if (is_repeated or is_held) and self._is_voiced(np.flatnonzero(self._body)):
            if is_repeated and _usual_dip(self._trains) > _CLOSURE_DB:
                return "syllables"
            return "vowel or syllables" if self._may_be_syllables() or not is_held else "vowel"
        is_speech = syllables >= _FEWEST_SYLLABLES and not self.repetitions and self.held_vowel is None
        if is_speech and any(map(_is_speech, self._trains)) and _usual_dip(self._trains) > _CLOSURE_DB:
            return "reading or free"
        return None

    @cached_property
    def _held(self) -> list[tuple[int, int]]:
        """The stretches in which one sound lasts. Each grows from a core whose level and timbre are steady.

        A core without voice is a whisper if there is no other, and else the room's noise.
        """
        if len(self._level) < _SHORTEST_HELD_FRAMES:
            return []
        windows = np.lib.stride_tricks.sliding_window_view(self._level, _SHORTEST_HELD_FRAMES).T
        lowest = windows.min(axis=0)
        is_level = (windows.max(axis=0) - lowest < _LEVEL_DB) & (lowest > self._usual_level - _QUIET_VOWEL_DB)
        longest = sorted(runs_of(is_level), key=np.ptp)[-_TRIED_CORES:]
        cores = [np.arange(first, end + _SHORTEST_HELD_FRAMES - 1) for first, end in longest]
        cores = [core for core in cores if self._is_steady(core)]
        chosen = [core for core in cores if self._is_voiced(core)]
        chosen = chosen or [core for core in cores if self._body[core].mean() > _NEARLY_ALL]
        held: list[tuple[int, int]] = []
        for core in reversed(chosen):
            if not any(first <= np.median(core) < end for first, end in held):
                held.append(self._grown(core))
        return [(first, end) for first, end in held if end - first >= _SHORTEST_HELD_FRAMES]

    def _grown(self, core: np.ndarray) -> tuple[int, int]:
        """As far as the core's sound goes on: through breaks and what is aside, but into no cough or talk."""
        under = np.median(self._level[core]) - self._level
        frames = run_round(bridged((under < _FADED_DB) | self.aside, _BREAK_FRAMES), core)
        own = np.searchsorted(frames, core).clip(max=len(frames) - 1)
        shapes, voice = timbres(self.samples, frames), voice_tracks(self.samples, frames)
        distance = np.linalg.norm(shapes - np.median(shapes[own], axis=0), axis=1)
        has_its_voice = (voice["periodicity_low"] > _VOICED) & (
            abs(voice["pitch"] - np.median(voice["pitch"][own])) < _SAME_PITCH_SEMITONES
        )
        alike = np.zeros(len(under), bool)
        alike[frames] = (under[frames] < _FADED_DB) & np.where(
            has_its_voice,
            distance < 2 * _WAVERING_DB,
            (distance < _WAVERING_DB) & (abs(under[frames]) < _LEVEL_DB),
        )
        alike[core] |= abs(under[core]) < _LEVEL_DB / 2
        # Talk has brief moments that are like the vowel.
        for first, end in runs_of(alike):
            alike[first:end] = end - first >= _SHORTEST_PIECE_FRAMES
        run = run_round(bridged(alike | self.aside, _BREAK_FRAMES), core)
        run = run[alike[run] & ~self.aside[run]]
        return (int(run[0]), int(run[-1]) + 1) if len(run) else (0, 0)

    @cached_property
    def held_vowel(self) -> tuple[int, int] | None:
        """The first frame and the end of the longest vowel.

        A drawn-out word among others is none, and nor is a hiss that fills the recording.
        """
        if not self._held or (self._body.all() and not self._is_voiced(np.flatnonzero(self._body))):
            return None
        first, end = max(self._held, key=lambda span: span[1] - span[0])
        return (first, end) if end - first >= _LONG_HELD_FRAMES or self._held_share > 0.5 else None

    def may_be_buzzer(self, first: int, end: int) -> bool:
        """Whether a held vowel is a machine's, beside one that is not. Alone, it is an electrolarynx's."""
        return self._is_machine(first, end) and not all(self._is_machine(*span) for span in self._held)

    def _is_machine(self, first: int, end: int) -> bool:
        middle = (first + end) // 2
        reach = min(middle - first - _BREAK_FRAMES, _PLAINLY_HELD_FRAMES)
        return repeats_exactly(self.samples[(middle - reach) * HOP : (middle + reach) * HOP])

    @cached_property
    def repetitions(self) -> list[Train]:
        """The trains of repeated syllables, without the talk round them. Talk has short ones by chance."""
        trains = [each for each in self._trains if not _is_speech(each) and _usual_dip([each]) > _WOBBLE_DB]
        if _count(trains) < max(_NEARLY_ALL * len(self._syllables), _MANY_SYLLABLES):
            trains = [train for train in trains if len(train.peaks) >= _FEWEST_SYLLABLES]
            if not any(
                train.variety_db < (_VARIED_DB if len(train.peaks) >= _MANY_SYLLABLES else 2 * _SAME_DB)
                for train in trains
            ):
                return []
        longest = max(len(train.peaks) for train in trains)
        trains = [train for train in trains if len(train.peaks) >= min(longest / 2, _FEWEST_SYLLABLES)]
        least = min(train.variety_db for train in trains if len(train.peaks) >= longest / 2)
        return [train for train in trains if train.variety_db < _SAME_DB + 1.5 * least]

    def whole_repetitions(self) -> list[Train]:
        """`repetitions`, with the syllables that a weak closure parts only in another band.

        Such a band shows more syllables, in a more even rhythm. The dips stay those of the vowels' band.
        """
        trains = self.repetitions
        if not trains or _usual_dip(trains) > CLOSED_DB:
            return trains
        levels = band_levels(self.samples[: len(self.aside) * HOP])
        others = (replace(self, level=level).repetitions for level in levels)
        best = min([trains, *(each for each in others if _count(each) > _count(trains))], key=interval_cv)
        return [replace(train, dips_db=dips_between(self._level, train.peaks)) for train in best]

    @cached_property
    def _held_share(self) -> float:
        return float(sum(self._body[first:end].sum() for first, end in self._held) / max(self._body.sum(), 1))

    @cached_property
    def _level(self) -> np.ndarray:
        level = vowel_level(self.samples[: len(self.aside) * HOP]) if self.level is None else self.level
        level = np.pad(level, (0, len(self.aside) - len(level)), "edge")
        return np.where(self.aside, level.min(), level)

    @cached_property
    def _usual_level(self) -> float:
        return usual_level(self._level)

    @cached_property
    def _body(self) -> np.ndarray:
        return ~self.aside & (self._level > self._usual_level - _BODY_DB)

    @cached_property
    def _syllables(self) -> np.ndarray:
        return find_syllables(self.samples, self._level)

    @cached_property
    def _trains(self) -> list[Train]:
        return find_trains(self.samples, self._level, self._syllables, self.aside)

    def _is_steady(self, frames: np.ndarray) -> bool:
        shapes = timbres(self.samples, _spread(frames))
        spread = np.quantile(np.linalg.norm(shapes - np.median(shapes, axis=0), axis=1), 0.6)
        return bool(spread < (_STEADY_DB if len(frames) < 2 * _LONG_HELD_FRAMES else _WAVERING_DB))

    def _is_voiced(self, frames: np.ndarray) -> bool:
        return bool(np.median(periodicity(self.samples, _spread(frames))) > _VOICED)

    def _may_be_syllables(self) -> bool:
        """Whether the swells of what seems a held vowel could be closures that hardly form."""
        if _count(self._trains) < 1.5 * _FEWEST_SYLLABLES:
            return False
        dip = _usual_dip(self._trains)
        is_even = max(self._trains, key=lambda train: len(train.peaks)).unevenness < _EVEN
        return dip > _TREMOR_DB or (dip > _WOBBLE_DB and is_even)


def _repeats(train: Train) -> bool:
    return train.variety_db < _SAME_DB or (train.variety_db < _VARIED_DB and train.unevenness < _EVEN)


def _is_speech(train: Train) -> bool:
    return train.variety_db > _VARIED_DB and train.unevenness > _METRONOMIC


def _count(trains: list[Train]) -> int:
    return sum(len(train.peaks) for train in trains)


def _usual_dip(trains: list[Train]) -> float:
    return float(np.median(np.concatenate([train.dips_db for train in trains])))


def _spread(frames: np.ndarray) -> np.ndarray:
    return frames[:: -(-len(frames) // _TRIED_FRAMES)]
