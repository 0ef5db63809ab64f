"""A large corpus of made-up frames, for timing queries."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from afdb.articulation.phones import phone_features
from afdb.recordings.scores import append_scores, floored, speech_facts
from afdb.store.store import Store
from afdb.timebase import seconds_at
from benchmarks.harness import Bench

RECORDINGS = 6_000
FRAMES_PER_RECORDING = 6_000
RECORDINGS_PER_SPEAKER = 10
# Each recording is a stretch of this much babble, which saves making it all.
_POOL_FRAMES = 2_000_000
# Each is listed about as often as Dutch uses it.
_VOWELS = "əəəəɛɑaeiɪoɔu"
_CONSONANTS = "nnntttddrrssllkkxmvzpbfjŋ"


def long_corpus(bench: Bench) -> Path:
    """100 h in 6,000 recordings at scale 1, without audio. It is kept in the bench's folder."""
    count = max(round(RECORDINGS * bench.scale), 2 * RECORDINGS_PER_SPEAKER)
    store = Store(bench.folder / f"long-{count}", create=True)
    if store.snapshot().row_count("recordings"):
        return store.root
    rng = np.random.default_rng(0)
    pool = babble(min(_POOL_FRAMES, count * FRAMES_PER_RECORDING), rng)
    firsts = rng.integers(len(pool) - FRAMES_PER_RECORDING, size=count)
    scores = {
        f"recording-{n:05}": pool[first : first + FRAMES_PER_RECORDING] for n, first in enumerate(firsts)
    }
    recordings = pl.DataFrame(
        {
            "recording_id": name,
            "speaker_id": f"speaker-{number // RECORDINGS_PER_SPEAKER:04}",
            "frames_hash": name,
            "estimator": "imported",
            **speech_facts(each, seconds_at(len(each))),
        }
        for number, (name, each) in enumerate(scores.items())
    )
    speakers = recordings[["speaker_id"]].unique(maintain_order=True)
    speakers = speakers.with_columns(
        role=np.resize(["patient", "control"], speakers.height), age=rng.integers(25, 80, speakers.height)
    )
    with store.commit() as commit:
        commit.append("speakers", speakers)
        commit.append("recordings", recordings)
        append_scores(commit, scores.items())
    return store.root


def babble(frames: int, rng: np.random.Generator) -> np.ndarray:
    """Scores like an estimator's: about 12 phones a second, with pauses, soft edges and noise."""
    targets = np.stack([phone_features(phone) for phone in ["sil", *_VOWELS, *_CONSONANTS]])
    count = frames // 3
    vowel = np.arange(count) % 5 % 3 == 1
    phones = 1 + np.where(
        vowel,
        rng.integers(len(_VOWELS), size=count),
        len(_VOWELS) + rng.integers(len(_CONSONANTS), size=count),
    )
    phones[rng.random(count) < 0.03] = 0
    lengths = 3 + rng.gamma(2, np.where(phones == 0, 20, np.where(vowel, 3.5, 2))).astype(int)
    logits = 10 * targets[np.repeat(phones, lengths)[:frames]].astype(np.float32) - 6
    logits += 3 * rng.standard_normal(logits.shape, np.float32)
    return floored(expit(gaussian_filter1d(logits, 1.2, axis=0)))
