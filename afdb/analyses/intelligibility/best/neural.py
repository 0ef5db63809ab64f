"""`--input neural`: a pretrained encoder's channels as one more family of `best`'s features."""

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.clips import Clips, FeatureMatrix
from afdb.articulation.features import COLUMN, PRESENT
from afdb.articulation.pretrained import FRAMES_PER_ROW, EncoderFiles
from afdb.errors import AfdbError
from afdb.measures.clips.spans import cut_recordings
from afdb.measures.encodings import encodings
from afdb.measures.kinds import FEATURES
from afdb.recordings.scores import stored_scores

NEURAL_FAMILY = "neural"


def best_features(clips: Clips, files: EncoderFiles | None) -> FeatureMatrix:
    """The clips' stored features and, with an encoder, each channel's mean and deviation over the speech.

    Pauses are left out, since they tell of the room. A clip without audio has NaN.
    """
    if files is None:
        return clips.features
    recordings = _with_audio(clips)
    ids = recordings["recording_id"].to_list()
    encoded = encodings(clips.snapshot, files, ids, standardised=False)
    speech = {
        name: own[:, COLUMN["manner_null"]] < PRESENT for name, own in stored_scores(clips.snapshot, ids)
    }
    cut = cut_recordings(clips.snapshot, recordings, FEATURES.per(clips.unit))[0]
    parts = {recording.recording_id: recording.clips for recording in cut}
    places = {key: at for at, key in enumerate(clips.rows["recording_id", "sentence"].rows())}
    values = np.full((len(clips), 2 * files.channels), np.nan, dtype=np.float32)
    for name, rows in zip(ids, encoded, strict=True):
        for part in (part for part in parts[name] if (name, part.sentence) in places):
            heard = rows.take(part.frames[speech[name][part.frames]] // FRAMES_PER_ROW, axis=0, mode="clip")
            values[places[name, part.sentence]] = np.r_[heard.mean(axis=0), heard.std(axis=0)]
    names = [
        f"{NEURAL_FAMILY}.{kind}_{number}" for kind in ("mean", "sd") for number in range(files.channels)
    ]
    return clips.features.beside(FeatureMatrix(names, values))


def _with_audio(clips: Clips) -> pl.DataFrame:
    recordings = clips.snapshot.sql(
        """SELECT recording_id, audio_file, text, language, frame_count
        FROM recordings SEMI JOIN chosen USING (recording_id) LEFT JOIN texts USING (text_id)
        WHERE audio_file IS NOT NULL ORDER BY recording_id""",
        chosen=clips.rows.select("recording_id"),
    )
    if recordings.is_empty():
        raise AfdbError("--input neural needs audio, and these recordings are imported frames.")
    return recordings
