"""Keeping stored scores at the speaker's own level, as it becomes known where somebody else talks.

`ingest` takes the level from all speech of about one loudness, so a clinician's can move it by some decibels.
"""

from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import RATE, resample, speech_level, speech_power
from afdb.acoustics.voices import find_voices
from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_estimator
from afdb.recordings.frame_index import LEVELS
from afdb.recordings.posteriors import append_posteriors, packed, stored_posteriors
from afdb.recordings.scores import append_scores, floored, speech_facts, stored_scores
from afdb.recordings.set_aside import MACHINE, NOISE, TONE
from afdb.recordings.speech import SetAside, set_aside
from afdb.store.commit import Commit
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.store.sql import literal
from afdb.workers import parallel_map

# A level that is this far off moves the scores by 0.002 on average.
NOTICEABLE_DB = 1.0

_TALK = f"(FROM set_aside WHERE kind NOT IN ({', '.join(map(literal, (NOISE, TONE, MACHINE)))}))"


class _Change(NamedTuple):
    """A recording with the talk that its scores took no level from, and the talk that is set aside now."""

    recording_id: str
    audio_file: str
    frame_count: int
    earlier_talk: SetAside
    talk: SetAside


def level_scores(commit: Commit) -> None:
    """Score those recordings again whose level changes with what this commit sets aside or gives back.

    `frames_hash` stays, and with it the verdicts on matches. What rests on scores rests on `set_aside` too.
    """
    then, now = commit.base, commit.pending()
    if not (before := _talk(then)) | (after := _talk(now)):
        return
    # New scores were made with nothing set aside. A dropped alignment takes its talk along, but only for now.
    rows = now.sql(
        """SELECT recording_id, audio_file, frame_count, frames_hash = old_hash FROM recordings
        LEFT JOIN old USING (recording_id)
        WHERE audio_file NOTNULL AND NOT (coalesce(was_aligned AND frames_hash = old_hash, false)
            AND recording_id NOT IN (SELECT recording_id FROM alignment_quality))""",
        old=then.sql(
            """SELECT recording_id, frames_hash AS old_hash,
                recording_id IN (SELECT recording_id FROM alignment_quality) AS was_aligned FROM recordings"""
        ),
    )
    changes = []
    for name, file, frames, is_old in rows.rows():
        scored_without = before.get(name, SetAside()) if is_old else SetAside()
        if (talk := after.get(name, SetAside())) != scored_without:
            changes.append(_Change(name, file, frames, scored_without, talk))
    moved = list(parallel_map(partial(_is_moved, now), changes, description="Checking levels"))
    if any(moved):
        _score_again(commit, now, list(compress(changes, moved)))


def is_noticeable(power: np.ndarray, level: np.ndarray, other: np.ndarray | float) -> bool:
    """Whether speech with these frames' `power` and `level` would be scored differently at another level."""
    off_db = 10 * np.log10(other / level)[power > level / 100]
    return bool(len(off_db) and np.sqrt(np.mean(off_db**2)) > NOTICEABLE_DB)


def _talk(snapshot: Snapshot) -> dict[str, SetAside]:
    if not snapshot.row_count("intrusions") and not snapshot.row_count("segments"):
        return {}
    ids = snapshot.sql(f"SELECT DISTINCT recording_id FROM {_TALK}").to_series()
    return dict(set_aside(snapshot, ids, _TALK)) if len(ids) else {}


def _is_moved(snapshot: Snapshot, change: _Change) -> bool:
    audio, frames = stored_audio(snapshot.root, change.audio_file), change.frame_count
    levels = []
    for talk in (change.earlier_talk, change.talk):
        samples = resample(*talk.silenced(audio))
        power = speech_power(samples, frames)
        levels.append(speech_level(power, find_voices(samples, frames)))
    return is_noticeable(power, levels[1], levels[0])


def _score_again(commit: Commit, now: Snapshot, changes: list[_Change]) -> None:
    """The talk itself keeps its scores, so that `align` can find it again."""
    ids, estimator = [change.recording_id for change in changes], corpus_estimator(now, "cpu")
    recordings = now.table("recordings")
    durations = dict(recordings["recording_id", "duration_s"].rows())
    scores, posteriors = dict(stored_scores(now, ids)), []
    for (name, file, _, _, talk), stored in zip(changes, stored_posteriors(now, ids, "cpu"), strict=True):
        own = np.flatnonzero(~talk.mask(len(stored.log)))
        again, log = estimator.outputs(resample(*talk.silenced(stored_audio(now.root, file))), RATE)
        own = own[own < len(again)]
        scores[name][own], stored.log[own] = np.minimum(floored(again[own]), 1 - 1 / LEVELS), log[own]
        posteriors.append((name, stored.phones, packed(stored.log)))
    for table in ("frames", "frame_index", "posteriors"):
        commit.delete(table, id_table("recording_id", ids))
    append_scores(commit, scores.items())
    append_posteriors(commit, posteriors)
    facts = pl.DataFrame(
        {"recording_id": name, **speech_facts(scores[name], durations[name])} for name in ids
    )
    commit.replace(
        "recordings", recordings.update(facts["recording_id", "speech_s", "speech_share"], "recording_id")
    )
