"""The stretches that classifiers score: whole recordings, or their sentences by the word tier."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import RATE, resample
from afdb.articulation.pronunciation import Word, pronounce
from afdb.formats.audio import Audio
from afdb.measures.kinds import NO_AUDIO, Computed, Kind
from afdb.recordings.audio import stored_audio
from afdb.recordings.speech import SetAside, set_aside
from afdb.recordings.tiers import tier_sql
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at
from afdb.workers import parallel_map

WHOLE = 0
SHORTEST_FRAMES, LONGEST_FRAMES = 25, 180_000

_MARGIN_FRAMES = 20


class Clip(NamedTuple):
    """A recording's frames from `first` up to `end`, but those set `aside`. Sentences count from 1."""

    sentence: int
    first: int
    end: int
    aside: SetAside = SetAside()

    @property
    def frames(self) -> np.ndarray:
        return self.first + np.flatnonzero(~self.aside.mask(self.end)[self.first :])

    def cut(self, samples: np.ndarray) -> np.ndarray:
        """Its part of the recording's 16 kHz samples."""
        outside = [] if self.sentence == WHOLE else [(0, self.first), (self.end, len(samples))]
        return self.aside.with_spans(outside).cut_from(Audio(samples, RATE)).samples


class _TimedWord(NamedTuple):
    """A word of a tier. Only the model's tier knows its sentence."""

    start_s: float
    end_s: float
    label: str
    sentence: int | None


class CutRecording(NamedTuple):
    """A recording with its clips. Imported frames have no `audio_file`."""

    recording_id: str
    audio_file: str | None
    text: str | None
    language: str | None
    clips: list[Clip]


@lru_cache(maxsize=256)
def words_of(text: str | None, language: str | None) -> list[Word]:
    return pronounce(text, language) if text and language else []


def cut_recordings(
    snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind
) -> tuple[list[CutRecording], dict[str, str]]:
    """The recordings with their clips, and for those that have none, the reason."""
    tiers = defaultdict(list)
    if kind.unit == "sentence":
        query = f"""SELECT recording_id, start_s, end_s, label, sentence FROM ({tier_sql("words")})
            ORDER BY recording_id, start_s, end_s"""
        for recording_id, *word in snapshot.sql(query, wanted=recordings.select("recording_id")).rows():
            tiers[recording_id].append(_TimedWord(*word))
    found, problems, asides = [], {}, set_aside(snapshot, recordings["recording_id"])
    for *row, frames in recordings["recording_id", "audio_file", "text", "language", "frame_count"].rows():
        recording = CutRecording._make([*row, [Clip(WHOLE, 0, frames)]])
        clips = _sentences(recording, tiers[row[0]], frames) if kind.unit == "sentence" else recording.clips
        clips = [clip._replace(aside=asides[row[0]]) for clip in clips]
        usable = [clip for clip in clips if SHORTEST_FRAMES <= len(clip.frames) <= LONGEST_FRAMES]
        if usable:
            found.append(recording._replace(clips=usable))
        elif not clips:
            problems[row[0]] = "it has no word tier that fits its text; `afdb align` makes one"
        else:
            problems[row[0]] = (
                "it lasts over 30 minutes" if frames > LONGEST_FRAMES else "it lasts under 0.25 s"
            )
    return found, problems


def _sentences(recording: CutRecording, tier: list[_TimedWord], frames: int) -> list[Clip]:
    if any(word.sentence is None for word in tier):
        tier = list(_placed(tier, words_of(recording.text, recording.language)))
    spans: dict[int, tuple[int, int]] = {}
    for word in tier:
        sentence = word.sentence or WHOLE
        spans[sentence] = spans.get(sentence, (frame_at(word.start_s),))[0], frame_at(word.end_s)
    edges = [-frames, *(edge for span in spans.values() for edge in span), 3 * frames]
    # A margin keeps the first and last sounds whole, but takes at most half of a pause.
    return [
        Clip(
            sentence,
            max(first - _MARGIN_FRAMES, (edges[2 * index] + first) // 2, 0),
            min(end + _MARGIN_FRAMES, (end + edges[2 * index + 3]) // 2, frames),
        )
        for index, (sentence, (first, end)) in enumerate(spans.items())
    ]


def _placed(tier: list[_TimedWord], words: list[Word]) -> Iterator[_TimedWord]:
    """The words of a user's tier that stand in the text, with their sentences."""
    said, written = [_letters(word.label) for word in tier], [_letters(word.text) for word in words]
    for at, position, size in SequenceMatcher(None, said, written, autojunk=False).get_matching_blocks():
        for step in range(size):
            yield tier[at + step]._replace(sentence=words[position + step].sentence + 1)


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label)).casefold()


def clip_vectors(
    snapshot: Snapshot,
    recordings: pl.DataFrame,
    kind: Kind,
    column: str,
    vector: Callable[[np.ndarray], np.ndarray],
) -> Computed:
    """The kind's table, with a row for each clip that holds the `vector` of its 16 kHz samples."""
    found, problems = cut_recordings(snapshot, recordings.drop_nulls("audio_file"), kind)
    problems |= dict.fromkeys(recordings.filter(pl.col("audio_file").is_null())["recording_id"], NO_AUDIO)

    def vectors(recording: CutRecording) -> list[np.ndarray]:
        samples = resample(*stored_audio(snapshot.root, str(recording.audio_file)))
        return [vector(clip.cut(samples)) for clip in recording.clips]

    if not found:
        return Computed({}, problems)
    values = np.array([each for own in parallel_map(vectors, found, description=kind.name) for each in own])
    keys = [(recording.recording_id, clip.sentence) for recording in found for clip in recording.clips]
    rows = pl.DataFrame(keys, ["recording_id", "sentence"], orient="row")
    return Computed({kind.tables[0]: [rows.with_columns(pl.Series(column, values).arr.to_list())]}, problems)
