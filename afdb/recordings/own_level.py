"""The estimator's outputs at the speaker's own level, once it is known where somebody else talks.

`ingest` takes the level from all speech of about one loudness, so a clinician's can move it by some decibels.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from afdb.acoustics.spectrum import RATE, resample, speech_level, speech_power
from afdb.acoustics.voices import find_voices
from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_estimator
from afdb.recordings.frame_index import LEVELS
from afdb.recordings.posteriors import Posteriors, as_stored, stored_posteriors
from afdb.recordings.scores import floored, stored_scores
from afdb.recordings.set_aside import NOISE, TONE
from afdb.recordings.speech import set_aside
from afdb.store.snapshot import Snapshot
from afdb.store.sql import literal

# A level that is this far off moves the scores by 0.002 on average.
NOTICEABLE_DB = 1.0

_TALK = f"(FROM set_aside WHERE kind NOT IN ({literal(NOISE)}, {literal(TONE)}))"


def levelled_outputs(
    snapshot: Snapshot, recording_ids: Sequence[str], *, phones: bool
) -> Iterator[tuple[np.ndarray, Posteriors | None]]:
    """Each recording's scores and, with `phones`, its posteriors, in the order given.

    They are the stored ones, unless talk has moved the level: then they are estimated again without it.
    """
    talk = set_aside(snapshot, recording_ids, _TALK)
    files = dict(snapshot.sql("SELECT recording_id, audio_file FROM recordings").rows())
    stored = dict(stored_scores(snapshot, recording_ids))
    posteriors = stored_posteriors(snapshot, recording_ids if phones else [])
    estimator = cache(partial(corpus_estimator, snapshot, "cpu"))
    for recording_id in recording_ids:
        scores, heard = stored.pop(recording_id), next(posteriors, None)
        if (aside := talk[recording_id]) and files[recording_id]:
            audio = stored_audio(snapshot.root, files[recording_id])
            whole, own = resample(*audio), resample(*aside.silenced(audio))
            if _is_level_moved(whole, own, len(scores)):
                again, log = (output[: len(scores)] for output in estimator().outputs(own, RATE))
                scores = np.minimum(floored(again), 1 - 1 / LEVELS)
                heard = heard and Posteriors(heard.phones, as_stored(log))
        yield scores, heard


def _is_level_moved(whole: np.ndarray, own: np.ndarray, frames: int) -> bool:
    """Whether the speech has another level in the `whole` than in `own`, which has the talk silenced."""
    power = speech_power(own, frames)
    level = speech_level(power, find_voices(own, frames))
    used = speech_level(speech_power(whole, frames), find_voices(whole, frames))
    off_db = 10 * np.log10(used / level)[power > level / 100]
    return bool(len(off_db) and np.sqrt(np.mean(off_db**2)) > NOTICEABLE_DB)
