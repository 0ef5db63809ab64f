"""Large inputs: corpora of made-up frames for timing queries, and hours of real readings."""

import os
import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from afdb.articulation.phones import phone_features
from afdb.recordings.scores import append_scores, floored, speech_facts
from afdb.recordings.set_aside import NOISE
from afdb.store.store import Store
from afdb.timebase import seconds_at
from benchmarks.harness import SHARED_DATA, Bench

READING_HOURS = 5
FRAMES_PER_RECORDING = 6_000
# Each recording is a stretch of this much babble, which saves making it all.
_POOL_FRAMES = 2_000_000
# Each is listed about as often as Dutch uses it.
_VOWELS = "əəəəɛɑaeiɪoɔu"
_CONSONANTS = "nnntttddrrssllkkxmvzpbfjŋ"


def long_corpus(bench: Bench, hours: float = 100, speakers: int = 600) -> Path:
    """So many hours at scale 1, in recordings of a minute, without audio. The bench's folder keeps it."""
    count, per_speaker = max(round(60 * hours * bench.scale), 20), round(60 * hours / speakers)
    store = Store(bench.folder / f"long-{count}-{per_speaker}", create=True)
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
            "speaker_id": f"speaker-{number // per_speaker:04}",
            "frames_hash": name,
            "estimator": "imported",
            **speech_facts(each, seconds_at(len(each))),
        }
        for number, (name, each) in enumerate(scores.items())
    )
    people = recordings[["speaker_id"]].unique(maintain_order=True)
    people = people.with_columns(
        role=np.resize(["patient", "control"], people.height), age=rng.integers(25, 80, people.height)
    )
    with store.commit() as commit:
        commit.append("speakers", people)
        commit.append("recordings", recordings)
        append_scores(commit, scores.items())
    return store.root


def with_intrusions(path: Path) -> Path:
    """A copy of a `long_corpus` in which two coughs are set aside in each recording."""
    if not (copy := path.with_name(f"{path.name}-coughs")).exists():
        store = Store(shutil.copytree(path, copy, copy_function=os.link))
        ids = store.snapshot().sql("SELECT recording_id FROM recordings, range(2)")
        starts = np.random.default_rng(0).integers(FRAMES_PER_RECORDING - 50, size=ids.height)
        rows = ids.with_columns(start_s=seconds_at(starts), end_s=seconds_at(starts + 50), kind=pl.lit(NOISE))
        with store.commit() as commit:
            commit.append("intrusions", rows)
    return copy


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


def real_speech() -> list[tuple[np.ndarray, int]]:
    files = sorted((SHARED_DATA / "stella" / "audio").glob("*.flac"))
    if not files:
        raise SystemExit(f"This benchmark needs the real speech in {SHARED_DATA}")
    return [soundfile.read(file, dtype="int16") for file in files]


def readings(bench: Bench) -> list[Path]:
    """Real readings of about 21 s as FLAC. Each copy starts a little later, so no two score the same."""
    folder = bench.folder / "readings"
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(exist_ok=True)
        seconds = 0.0
        for number, (samples, rate) in enumerate(cycle(real_speech())):
            if seconds >= READING_HOURS * 3600 * bench.scale:
                break
            soundfile.write(draft / f"{number:05}.flac", samples[number:], rate)
            seconds += (len(samples) - number) / rate
        draft.rename(folder)
    return sorted(folder.glob("*.flac"))
