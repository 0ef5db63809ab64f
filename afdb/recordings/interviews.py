"""Keeping the interviewer's turns in `intrusions`, for as long as a recording's task is `free`."""

from functools import partial

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import resample
from afdb.acoustics.stretches import runs_of
from afdb.acoustics.turns import find_turns
from afdb.articulation.features import COLUMN, PRESENT
from afdb.recordings.audio import stored_audio
from afdb.recordings.scores import stored_scores
from afdb.recordings.set_aside import EITHER_VOICE, INTERVIEWER, KEPT_BY_USER, USER_MARKS
from afdb.recordings.speech import SetAside, set_aside
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at
from afdb.workers import parallel_map

# All that a recording's turns follow from.
_INTERVIEWS = f"""
    SELECT recording_id, audio_file, frames_hash, coalesce(marks, 0) AS marks FROM cohort LEFT JOIN (
        SELECT recording_id, bit_xor(hash(start_s, end_s, kind)) AS marks FROM ({USER_MARKS}) GROUP BY ALL
    ) USING (recording_id)
    WHERE speech_task = 'free' AND audio_file NOTNULL"""


def store_turns(commit: Commit) -> None:
    """Find the turns where this commit changes the task, the scores or the user's marks."""
    now = commit.pending()
    wanted = now.sql(_INTERVIEWS)
    # Release 0.1.0 stored no turns.
    known = wanted.clear() if commit.base.unsaved else commit.base.sql(_INTERVIEWS)
    new, gone = wanted.join(known, wanted.columns, "anti"), known.join(wanted, wanted.columns, "anti")
    kinds = pl.DataFrame({"kind": [INTERVIEWER, *EITHER_VOICE]})
    commit.delete("intrusions", gone.select("recording_id").join(kinds, how="cross"))
    if new.is_empty():
        return
    now, files = commit.pending(), dict(new["recording_id", "audio_file"].rows())
    hidden, kept = set_aside(now, files), set_aside(now, files, KEPT_BY_USER)
    jobs = [
        (name, files[name], scores[:, COLUMN["manner_null"]] < PRESENT, hidden[name], kept[name])
        for name, scores in stored_scores(now, files)
    ]
    rows = [
        row for own in parallel_map(partial(_rows, now), jobs, description="Finding turns") for row in own
    ]
    commit.append("intrusions", pl.DataFrame(rows, schema.table("intrusions").types, orient="row"))


def _rows(
    snapshot: Snapshot, job: tuple[str, str, np.ndarray, SetAside, SetAside]
) -> list[tuple[str, float, float, str]]:
    """Where either voice may be the speaker's, both are set aside."""
    name, file, speech, hidden, kept = job
    samples = resample(*hidden.silenced(stored_audio(snapshot.root, file)))
    other, is_sure = find_turns(samples, speech & ~hidden.mask(len(speech)), kept.mask(len(speech)))
    masks = {INTERVIEWER: other} if is_sure else dict(zip(EITHER_VOICE, (~other, other), strict=True))
    return [
        (name, start_s, end_s, kind)
        for kind, mask in masks.items()
        for start_s, end_s in seconds_at(runs_of(mask)).tolist()
    ]
