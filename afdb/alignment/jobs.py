"""The work for one text or one recording. It needs no corpus, so it can run on another machine."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np

from afdb.acoustics.stretches import with_its_silence
from afdb.alignment.reference.building import Reference, build_reference
from afdb.alignment.text.evidence import Evidence, read_to_the_end, weigh_text, words_before_talk
from afdb.alignment.text.timing import Span, TextAlignment, align_text
from afdb.alignment.warping.assessment import (
    LEAST_SPEECH_FRAMES,
    NO_SPEECH,
    Assessment,
    Reading,
    align_recording,
)
from afdb.alignment.warping.paths import Anchor
from afdb.alignment.warping.tracks import Track
from afdb.articulation.features import COLUMN, PRESENT
from afdb.articulation.pronunciation import Word
from afdb.recordings.posteriors import Posteriors
from afdb.recordings.speech import SetAside
from afdb.timebase import frame_at

# Each recording of over 20 minutes takes hundreds of megabytes.
_LONG_FRAMES = 120_000
_ONE_AT_A_TIME = Lock()

# This much speech outside the words stays out of a reference. This much is talk, whatever warping says.
_UNSHARED_FRAMES, _SURE_TALK_FRAMES = 50, 150
# So many words show where a reading begins or ends, if they have this share of its fit.
_EDGE_WORDS, _EDGE_FIT = 4, 0.5
# So many words that fit this well are reading, though the reference ends before them.
_WORDS_BEYOND, _FIT_BEYOND = 3, 0.2


@dataclass(frozen=True)
class WordsJob:
    posteriors: Posteriors = field(repr=False)
    words: Sequence[Word] = field(repr=False)
    hidden: SetAside


class FoundWords(NamedTuple):
    """The words of a text of `word_count` in one recording, and the evidence that they were read.

    The reading `ends_in_talk` if it stops early and other speech follows.
    """

    text: TextAlignment
    evidence: Evidence
    word_count: int
    ends_in_talk: bool

    def gaps(self, frame_count: int) -> tuple[slice, list[slice], slice]:
        """The frames before the text's first word, between neighbouring words, and after its last.

        Where words are missing or unclear, speech may be an attempt at them, so there is no gap.
        """
        words, nothing = self.text.words, slice(0, 0)
        between = [
            slice(frame_at(word.end_s), frame_at(following.start_s))
            for word, following in pairwise(words)
            if following.position == word.position + 1 and following.start_s > word.end_s
        ]
        opens, closes = words[0].position == 0, self.ends_in_talk or words[-1].position == self.word_count - 1
        opens = opens and self._fit_in_order(words[:_EDGE_WORDS])
        closes = closes and (self.ends_in_talk or self._fit_in_order(words[-_EDGE_WORDS:]))
        opening = slice(0, frame_at(words[0].start_s)) if opens else nothing
        return opening, between, slice(frame_at(words[-1].end_s), frame_count) if closes else nothing

    def _fit_in_order(self, words: Sequence[Span]) -> bool:
        """Whether none is missing between these words, and they fit nearly as well as the rest."""
        is_whole = words[-1].position - words[0].position == len(words) - 1
        return is_whole and bool(np.median([word.fit for word in words]) >= _EDGE_FIT * self.text.fit)


@dataclass(frozen=True)
class Recording:
    """`hidden` is set aside before any alignment, and `kept` counts by the user's word.

    It has `sure_words` if it certainly holds them.
    """

    recording_id: str
    scores: np.ndarray = field(repr=False)
    hidden: SetAside
    kept: SetAside
    sure_words: FoundWords | None = field(repr=False)

    def reading_alone(self, may_go_on: bool) -> tuple[np.ndarray, int]:
        """The scores without what is set aside or lies outside the words, and where in them the words end.

        That is 0 unless the last words were surely read.
        If the reading `may_go_on` after the text's last word, the other readers decide where it ends.
        """
        left_out, words_end = self.hidden.mask(len(self.scores)), 0
        if self.sure_words:
            opening, between, closing = self.sure_words.gaps(len(self.scores))
            gaps = (
                [opening, *between]
                if may_go_on and not self.sure_words.ends_in_talk
                else [opening, *between, closing]
            )
            left_out |= self.speech_in([(gap, _UNSHARED_FRAMES) for gap in gaps])
            words_end = int((~left_out[: closing.start]).sum())
        if (~left_out).sum() < LEAST_SPEECH_FRAMES:
            return self.scores, 0
        return self.scores[~left_out], words_end

    def speech_in(self, gaps: Sequence[tuple[slice, float]]) -> np.ndarray:
        """The speech, with its silence, in those gaps that hold at least their number of frames of it."""
        frames = len(self.scores)
        speech = (self.scores[:, COLUMN["manner_null"]] < PRESENT) & ~self.hidden.mask(frames)
        found = np.zeros(frames, dtype=bool)
        for gap, least in gaps:
            found[gap] = speech[gap].sum() >= least
        return with_its_silence(found & speech & ~self.kept.mask(frames), speech)


class ReferenceJob(NamedTuple):
    """The arguments of `build_reference`. It has a `start` if the user chose one."""

    readings: Sequence[np.ndarray]
    start: int | None
    word_ends: Sequence[int]


@dataclass(frozen=True)
class PathJob:
    """`reference` is None for a text in whose recordings nobody speaks."""

    recording: Recording
    reference: Track | None = field(repr=False)
    anchors: Sequence[Anchor]


def words_job(job: WordsJob) -> FoundWords:
    phones, log_posteriors = job.posteriors
    hidden = job.hidden.mask(len(log_posteriors))
    with _turn(len(hidden)):
        text = align_text(log_posteriors, phones, job.words, hidden)
        read = words_before_talk(log_posteriors, phones, job.words, text, hidden)
        if read and (whole := read_to_the_end(log_posteriors, phones, job.words, read, hidden)):
            text, read = whole, None
        if read:
            hidden[frame_at(read.words[-1].end_s) :] = True
        evidence = weigh_text(log_posteriors, phones, job.words, read or text, hidden)
        return FoundWords(read or text, evidence, len(job.words), ends_in_talk=read is not None)


def reference_job(job: ReferenceJob) -> Reference:
    return build_reference(*job)


def path_job(job: PathJob) -> tuple[str, Assessment]:
    """The recording's id and its path."""
    recording, frames = job.recording, len(job.recording.scores)
    if job.reference is None:
        return recording.recording_id, Assessment(NO_SPEECH)
    reading = Reading(recording.scores, recording.hidden.mask(frames), recording.kept.mask(frames))
    reading, words = replace(reading, anchors=job.anchors), recording.sure_words
    if words:
        opening, _, closing = words.gaps(frames)
        # The typed text may end before the passage does, but not by more than the whole reference.
        least_after = 1 if words.ends_in_talk else job.reference.speech.sum()
        talk = recording.speech_in([(opening, _SURE_TALK_FRAMES), (closing, least_after)])
        reading = replace(reading, talk=talk, is_vouched_for=True)
    with _turn(frames):
        path = align_recording(reading, job.reference)
    return recording.recording_id, _without_reading_on(path, words.text, frames) if words else path


def _without_reading_on(path: Assessment, text: TextAlignment, frame_count: int) -> Assessment:
    """Words of the text after the reference's end are no talk."""
    if not len(path.talk) or path.talk[-1, 1] < frame_count:
        return path
    beyond = [word for word in text.words if frame_at(word.start_s) >= path.talk[-1, 0]]
    if len(beyond) < _WORDS_BEYOND or np.median([word.fit for word in beyond]) < _FIT_BEYOND:
        return path
    end = frame_at(beyond[-1].end_s)
    closing = [[end, frame_count]] if frame_count - end >= _SURE_TALK_FRAMES else []
    return replace(path, talk=np.array([*path.talk[:-1], *closing], dtype=np.int64).reshape(-1, 2))


def _turn(frame_count: int) -> AbstractContextManager:
    return _ONE_AT_A_TIME if frame_count > _LONG_FRAMES else nullcontext()
