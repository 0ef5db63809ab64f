"""A small study whose every match is known, with ids that give the roles away."""

import shutil

import numpy as np
import polars as pl
import soundfile

import afdb
from afdb.articulation.estimator import estimator_file
from afdb.articulation.phones import phone_features
from afdb.store.files import sha256
from testbed.corpora import frames_corpus

PATTERN = "<+vowel,-plosive>-<-vowel,+plosive>"
MARKUP = "<img src=x onerror=alert(1)>"
RATE = 16000
PHONE_FRAMES = 10
WORDS = ["s a t", "m i k", "f u p", "l ɛ t", "n ɔ k", "z a m", "r i p", "v u t"]
MATCHES_PER_RECORDING = 7
# The patients' plosive in this word, from 0, is partly a fricative.
WEAK_WORD = 4

SPEAKERS = [f"control{number}" for number in range(1, 7)] + [f"patient{number}" for number in range(1, 5)]
RECORDINGS = {
    **{speaker: (speaker, None, None) for speaker in SPEAKERS[:6]},
    **{f"{speaker}-pre": (speaker, "presurgery", -7) for speaker in SPEAKERS[6:]},
    "patient1-post": ("patient1", "followup", 180),
}
# Each recording begins after a pause of its own length, in frames.
LEADS = {recording: 20 + 4 * index for index, recording in enumerate(RECORDINGS)}


def scores(recording):
    phones = ["sil", *" ".join(WORDS).split(), "sil"]
    targets = np.array([phone_features(phone) for phone in phones], dtype=np.float32)
    if recording.startswith("patient"):
        share = 0.4 if recording.endswith("post") else 0.25
        targets[3 * WEAK_WORD + 3] += share * (phone_features("s") - targets[3 * WEAK_WORD + 3])
    frames = np.repeat(targets, [LEADS[recording], *[PHONE_FRAMES] * (len(phones) - 2), 20], axis=0)
    return 0.05 + 0.9 * frames + np.random.default_rng(LEADS[recording]).uniform(-0.04, 0.04, frames.shape)


def frames_only(path, controls=True):
    speakers = pl.DataFrame(
        {
            "speaker_id": SPEAKERS,
            "role": ["control" if controls else "patient"] * 6 + ["patient"] * 4,
            "sex": list("fmfmfm") + list("mmmf"),
            "age": [40, 45, 50, 55, 60, 65, 56, 61, 66, 71],
            "t_stage": [None] * 6 + ["T2", "T2", "T3", "T4"],
            "site": [None] * 6 + ["tonsil", "mobile tongue", "tonsil", "tonsil"],
            "remark": [None] * 6 + ["brother of patient2", MARKUP, None, None],
        }
    )
    rows = [(recording, *fields) for recording, fields in RECORDINGS.items()]
    recordings = pl.DataFrame(
        rows, ["recording_id", "speaker_id", "visit", "days_since_treatment"], orient="row"
    )
    return frames_corpus(
        path, {each: scores(each) for each in RECORDINGS}, speakers=speakers, recordings=recordings
    )


def add_audio_and_tiers(corpus):
    """The audio is silent but for a 2 kHz tone during each plosive."""
    segments, files = [], {}
    with corpus.store.commit() as commit:
        weights = shutil.copy(estimator_file(), corpus.path.with_name("draft.safetensors"))
        commit.manifest.attachments["estimator"] = f"estimators/{sha256(weights)}.safetensors"
        commit.add_file(weights, commit.manifest.attachments["estimator"])
        for recording, lead in LEADS.items():
            stop = np.repeat(scores(recording)[:, 4] >= 0.5, RATE // 100)
            draft = corpus.path.with_name("draft.flac")
            soundfile.write(draft, 0.5 * stop * np.sin(2 * np.pi * 2000 * np.arange(len(stop)) / RATE), RATE)
            files[recording] = f"audio/{sha256(draft)}.flac"
            commit.add_file(draft, files[recording])
            for index, word in enumerate(WORDS):
                start_s = (lead + 3 * PHONE_FRAMES * index) / 100
                label = MARKUP if index == 0 else word.replace(" ", "")
                segments.append(
                    (recording, "words", start_s, start_s + 3 * PHONE_FRAMES / 100, label, "user")
                )
            segments.append((recording, "notes", 0.0, 9.0, f"{recording} sounds hoarse", "user"))
        columns = ["recording_id", "tier", "start_s", "end_s", "label", "source"]
        commit.append("segments", pl.DataFrame(segments, columns, orient="row"))
        audio_file = pl.col("recording_id").replace_strict(files)
        commit.replace("recordings", commit.base.table("recordings").with_columns(audio_file=audio_file))


def copy_of(corpus, folder):
    return afdb.open(shutil.copytree(corpus.path, folder / "study"))
