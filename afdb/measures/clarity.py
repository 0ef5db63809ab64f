"""`clarity`: how little the estimator is surprised by a speaker's sounds, with or without the text."""

import numpy as np
import polars as pl

from afdb.alignment.text.evidence import Verdict, weigh_text
from afdb.alignment.text.timing import align_text
from afdb.articulation.features import GROUP_COLUMNS
from afdb.articulation.pronunciation import Word
from afdb.measures.clips.posteriorgram import Posteriorgram, map_clips
from afdb.measures.clips.spans import Clip, CutRecording, cut_recordings, words_of
from afdb.measures.kinds import OTHER_TASK, Computed, Kind
from afdb.recordings.tasks import READING
from afdb.store.snapshot import Snapshot

_TASKS = (READING, "free")
# With these beside the phone, a near miss costs less than a sound of another kind.
_GROUPS = [GROUP_COLUMNS[group] for group in ("manner", "place", "voice")]
# Added to each probability, so that no single sound outweighs many. Scores are rounded down to 256ths.
_LEAST_POSTERIOR, _LEAST_SCORE = np.exp(-8), 1 / 512
# The aligner leaves a word's worst sounds outside it. Speech that lies further off may be other talk.
_REACH_FRAMES = 30
_POINTS_A_NAT = 25
# About the entropy of the manners in healthy speech. It only centres the scale.
_USUAL_VARIETY = 1.45
# Poor articulation does not make so many more sounds than the text has.
_SUSPECT_SOUNDS = 3

_COLUMNS = ["recording_id", "clarity", "clarity_without_text", "uses_text"]


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    tasks = dict(recordings["recording_id", "speech_task"].rows())
    others = [name for name in recordings["recording_id"] if tasks[name] not in _TASKS]
    found, problems = cut_recordings(snapshot, recordings.filter(~pl.col("recording_id").is_in(others)), kind)

    def measure(recording: CutRecording, clips: list[tuple[Clip, Posteriorgram]]) -> tuple:
        [(_, heard)] = clips
        words = (
            words_of(recording.text, recording.language) if tasks[recording.recording_id] == READING else []
        )
        read, free = clarity_with_text(heard, words), clarity_without_text(heard)
        return recording.recording_id, free if read is None else read, free, read is not None

    rows, silent = map_clips(measure, snapshot, found, kind.name)
    problems |= silent | dict.fromkeys(others, OTHER_TASK)
    return Computed({kind.tables[0]: [pl.DataFrame(rows, _COLUMNS, orient="row")]} if rows else {}, problems)


def clarity_with_text(heard: Posteriorgram, words: list[Word]) -> float | None:
    """From the cross-entropy against the expected phones. None if the words were not read."""
    forced = heard.forced(words)
    if not len(forced.first) or _is_another_text(heard, words):
        return None
    every = np.arange(len(heard.speech))
    nearest = np.rint(np.interp(every, forced.frames, np.arange(len(forced.frames)))).astype(int)
    distance = np.abs(forced.frames[nearest] - every)
    counted = (distance == 0) | (heard.speech & (distance <= _REACH_FRAMES))
    expected = np.repeat(forced.column, forced.lengths)[nearest[counted]]
    targets = [
        np.eye(len(heard.phones), dtype=bool)[expected],
        *(heard.table[expected, own] for own in _GROUPS),
    ]
    return _points(_cross_entropy(targets, _beliefs(heard, counted)))


def clarity_without_text(heard: Posteriorgram) -> float:
    """From the entropy, which is the cross-entropy that the estimator expects, and the manners' mix."""
    beliefs = _beliefs(heard, heard.speech)
    # A plosive that is wholly lost passes for a clear vowel. Only the mix of manners shows the loss.
    manners = beliefs[1].mean(axis=0)
    sameness = _USUAL_VARIETY + manners @ np.log(manners)
    entropy = _cross_entropy([own / own.sum(axis=1, keepdims=True) for own in beliefs], beliefs)
    return _points(entropy + sameness / 2)


def _beliefs(heard: Posteriorgram, frames: np.ndarray) -> list[np.ndarray]:
    """At these frames, the probabilities of the phones, and of each manner, place and voicing."""
    groups = [heard.scores[frames, own] + _LEAST_SCORE for own in _GROUPS]
    return [
        heard.posteriors[frames] + _LEAST_POSTERIOR,
        *(own / own.sum(axis=1, keepdims=True) for own in groups),
    ]


def _cross_entropy(targets: list[np.ndarray], beliefs: list[np.ndarray]) -> float:
    """A mean over time, which an even change of pace leaves alone."""
    surprises = [
        -(target * np.log(own)).sum(axis=1).mean() for target, own in zip(targets, beliefs, strict=True)
    ]
    return float(np.mean(surprises))


def _points(surprise: float) -> float:
    return float(np.clip(100 - _POINTS_A_NAT * surprise, 0, 100))


def _is_another_text(heard: Posteriorgram, words: list[Word]) -> bool:
    """A text that is far too short and fits no better than chance. `align` tells other wrong texts."""
    phones = sum(len(word.phones) for word in words)
    if len(heard.decoded.first) <= _SUSPECT_SOUNDS * phones:
        return False
    found = align_text(heard.log_posteriors, heard.phones, words)
    evidence = weigh_text(heard.log_posteriors, heard.phones, words, found, np.zeros_like(heard.speech))
    return Verdict(phones, [evidence]).is_wrong
