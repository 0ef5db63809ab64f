"""A clip's phone posteriors, and the phones in them: decoded freely, or forced to follow the text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from afdb.alignment.text.timing import align_text
from afdb.articulation.features import COLUMN, GROUP_COLUMNS, PRESENT
from afdb.articulation.phones import MODEL_PHONES, SILENCE, feature_table, nearest_phone
from afdb.articulation.pronunciation import Word
from afdb.measures.clips.spans import Clip, CutRecording
from afdb.recordings.posteriors import Posteriors, stored_posteriors
from afdb.recordings.scores import stored_scores
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at
from afdb.workers import parallel_map

NO_SPEECH = "it holds under 0.1 s of speech"
Measured = TypeVar("Measured")

_SHORTEST_RUN_FRAMES, _LEAST_SPEECH_FRAMES = 3, 10


@dataclass(frozen=True)
class PhoneSpans:
    """Phones in order: their frames from `first` up to `end`, their column in the posteriors, their word."""

    first: np.ndarray
    end: np.ndarray
    column: np.ndarray
    word: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "PhoneSpans":
        return cls(*np.array(rows, dtype=np.int64).reshape(-1, 4).T)

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.end - self.first

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each phone starts in `frames`."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def frames(self) -> np.ndarray:
        """The frames of all phones, one after another."""
        return np.arange(self.lengths.sum()) + np.repeat(self.first - self.offsets, self.lengths)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each phone's mean of values that are given for `frames`."""
        return (np.add.reduceat(values, self.offsets).T / self.lengths).T

    def peaks(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.offsets)


def _posteriors_from_scores(scores: np.ndarray, phones: tuple[str, ...]) -> np.ndarray:
    """Log posteriors for frames without audio, from how well each phone's features are scored."""
    table = feature_table(phones)
    # The six groups largely repeat each other, so each counts half.
    logits = sum(np.log(scores[:, own] @ table[:, own].T + 0.01) for own in GROUP_COLUMNS.values()) / 2
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


class Posteriorgram:
    """`scores` are (frames, 28), `log_posteriors` (frames, phones), and `speech` a mask of frames."""

    def __init__(self, scores: np.ndarray, log_posteriors: np.ndarray, phones: tuple[str, ...]) -> None:
        self.scores, self.log_posteriors, self.phones = scores, log_posteriors, phones
        self.posteriors = np.exp(log_posteriors)
        self.likeliest = log_posteriors.max(axis=1)
        self.table = feature_table(phones)
        self.speech = scores[:, COLUMN["manner_null"]] < PRESENT

    @property
    def has_speech(self) -> bool:
        return self.speech.sum() >= _LEAST_SPEECH_FRAMES and len(self.decoded.first) > 0

    def of_manner(self, manner: str) -> np.ndarray:
        """The frames of speech whose likeliest manner is this one."""
        return self.speech & (self._manners == COLUMN[f"manner_{manner}"])

    @cached_property
    def _manners(self) -> np.ndarray:
        return 1 + self.scores[:, 1 : GROUP_COLUMNS["manner"].stop].argmax(axis=1)

    @cached_property
    def decoded(self) -> PhoneSpans:
        """The phones that were heard, whatever the text."""
        smooth = self.posteriors.copy()
        smooth[1:] += self.posteriors[:-1]
        smooth[:-1] += self.posteriors[1:]
        silence = self.phones.index(SILENCE)
        smooth[:, silence] = np.where(self.speech, -1, np.inf)
        path = smooth.argmax(axis=1)
        first = np.flatnonzero(np.diff(path, prepend=-1))
        # A brief run joins the one before it.
        first = first[np.diff(first, append=len(path)) >= _SHORTEST_RUN_FRAMES]
        first = first[np.diff(path[first], prepend=-1) != 0]
        end, spoken = np.append(first, len(path))[1:], path[first] != silence
        return PhoneSpans(first[spoken], end[spoken], path[first][spoken], np.full(spoken.sum(), -1))

    def forced(self, words: Sequence[Word]) -> PhoneSpans:
        """The phones of the words that were read."""
        rows = [
            (frame_at(span.start_s), frame_at(span.end_s), column, span.position)
            for span in align_text(self.log_posteriors, self.phones, words).phones
            if (column := nearest_phone(span.label, self.phones)) is not None
        ]
        return PhoneSpans.of(rows)

    def goodness(self, phones: PhoneSpans) -> np.ndarray:
        """For `phones.frames`, the log posterior of the expected phone less that of the likeliest."""
        frames = phones.frames
        return self.log_posteriors[frames, np.repeat(phones.column, phones.lengths)] - self.likeliest[frames]


def map_clips(
    measure: Callable[[CutRecording, list[tuple[Clip, Posteriorgram]]], Measured],
    snapshot: Snapshot,
    recordings: list[CutRecording],
    description: str,
) -> tuple[list[Measured], dict[str, str]]:
    """`measure` of each recording's clips that hold speech, and the reason for each recording without any."""
    scores = dict(stored_scores(snapshot, [each.recording_id for each in recordings]))
    stored = stored_posteriors(snapshot, [each.recording_id for each in recordings if each.audio_file])

    def measured(job: tuple[CutRecording, Posteriors | None]) -> Measured | None:
        recording, posteriors = job
        own = scores[recording.recording_id]
        phones, log = posteriors or (MODEL_PHONES, _posteriors_from_scores(own, MODEL_PHONES))
        clips = [
            (clip, Posteriorgram(own[clip.frames], log[clip.frames], phones)) for clip in recording.clips
        ]
        spoken = [(clip, heard) for clip, heard in clips if heard.has_speech]
        return measure(recording, spoken) if spoken else None

    jobs = ((each, next(stored) if each.audio_file else None) for each in recordings)
    results = list(parallel_map(measured, jobs, description=description, total=len(recordings)))
    silent = [each.recording_id for each, result in zip(recordings, results, strict=True) if result is None]
    return [result for result in results if result is not None], dict.fromkeys(silent, NO_SPEECH)
