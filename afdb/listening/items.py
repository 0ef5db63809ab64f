"""The recordings or sentences that an experiment plays, and their sound."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from afdb.acoustics.loudness import for_listening
from afdb.alignment.status import current_states
from afdb.articulation.pronunciation import Word
from afdb.articulation.transcription import sentences, wordings
from afdb.cohort.selection import Candidates
from afdb.errors import AfdbError, some
from afdb.listening.experiment import Experiment
from afdb.measures.clips.spans import WHOLE, Clip, CutRecording, cut_recordings
from afdb.measures.kinds import FEATURES
from afdb.progress import log
from afdb.recordings.audio import stored_audio
from afdb.recordings.speech import SetAside
from afdb.recordings.tasks import READING
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at

_LONGEST_MINUTES = 5


@dataclass(frozen=True)
class Item:
    """`wordings` has a hash for each of the item's sentences, and for all its words together.

    Only an item that is to be transcribed has those, and its `words`.
    """

    recording: CutRecording
    clip: Clip
    words: tuple[Word, ...] = ()
    wordings: frozenset[str] = frozenset()

    @property
    def key(self) -> tuple[str, int]:
        return self.recording.recording_id, self.clip.sentence

    def sound(self, root: Path) -> np.ndarray:
        """The speaker's own part, at the rate and loudness that all items have."""
        _, first, end, aside = self.clip
        audio = stored_audio(root, str(self.recording.audio_file), seconds_at(first), seconds_at(end))
        within = SetAside().with_spans((max(start - first, 0), stop - first) for start, stop in aside.spans)
        return for_listening(within.cut_from(audio))


def select_items(snapshot: Snapshot, experiment: Experiment) -> list[Item]:
    """All that the options choose. A warning names each recording that cannot be played, with the reason."""
    rows, problems = _playable(snapshot, experiment)
    unit = FEATURES.per("recording" if experiment.sentences is None else "sentence")
    recordings, uncut = cut_recordings(snapshot, rows, unit)
    items = []
    for item in (item for recording in recordings for item in _items(recording, experiment)):
        if seconds_at(item.clip.end - item.clip.first) > 60 * _LONGEST_MINUTES:
            problems[item.key[0]] = f"it lasts over {_LONGEST_MINUTES} minutes"
        else:
            items.append(item)
    heard = {item.key[0] for item in items}
    lacking = "it lacks the sentences asked for" if experiment.sentences else "its text has no words"
    problems = {name: lacking for name in rows["recording_id"] if name not in heard} | uncut | problems
    by_reason = defaultdict(list)
    for recording_id, reason in sorted(problems.items()):
        by_reason[reason].append(recording_id)
    notes = [f"Left out, since {reason}: {some(names)}." for reason, names in by_reason.items()]
    if not items:
        raise AfdbError(" ".join(["There is nothing to play.", *notes]))
    for note in notes:
        log.warning("%s", note)
    return items


def _playable(snapshot: Snapshot, experiment: Experiment) -> tuple[pl.DataFrame, dict[str, str]]:
    chosen = Candidates.matching(snapshot, experiment.where, experiment.task).cohort()
    texts = snapshot.sql("SELECT text_id, text, language FROM texts")
    rows = chosen.members.select("recording_id", "audio_file", "frame_count", "text_id", "speech_task")
    rows = rows.join(texts, "text_id", "left", maintain_order="left")
    # Only the alignment finds other people's talk in a reading, which may well hold the speaker's name.
    read = rows.filter(pl.col("audio_file").is_not_null(), speech_task=READING)["recording_id"].to_list()
    states = current_states(snapshot, read)
    misread = states.filter(pl.col("wrong_text") | ~pl.col("aligned"))["recording_id"].implode()
    has_words = pl.col("text").is_not_null() & pl.col("language").is_not_null()
    rows = rows.with_columns(
        problem=pl.when(pl.col("audio_file").is_null())
        .then(pl.lit("it has no audio"))
        .when(~has_words & experiment.transcribes)
        .then(pl.lit("it has no text to compare a transcription with"))
        .when(pl.col("recording_id").is_in(misread) & experiment.transcribes)
        .then(pl.lit("`afdb align` did not find its text in it"))
    )
    problems = dict(rows.drop_nulls("problem")["recording_id", "problem"].rows())
    return rows.filter(pl.col("problem").is_null()), problems


def _items(recording: CutRecording, experiment: Experiment) -> Iterator[Item]:
    clips = [clip for clip in recording.clips if clip.sentence in (experiment.sentences or [clip.sentence])]
    if not experiment.transcribes:
        yield from (Item(recording, clip) for clip in clips)
        return
    text = sentences(str(recording.text), str(recording.language))
    for clip in clips:
        parts = [words for number, words in text.items() if clip.sentence in (number, WHOLE)]
        if words := [word for part in parts for word in part]:
            yield Item(recording, clip, tuple(words), wordings(parts))
