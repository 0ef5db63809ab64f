"""Experiment B against a loop of scikit-learn fits, and its memory on a large cohort."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import afdb
from afdb.analyses.separability.kernel import SpeakerKernel
from afdb.analyses.separability.protocol import Settings, held_out_trials
from afdb.articulation.features import FEATURES
from afdb.articulation.phones import MODEL_PHONES, phone_features
from benchmarks.harness import Bench, Figure, best_time
from benchmarks.processes import afdb_cost

FRAMES = 6000
SETTINGS = Settings(draws=10, margin=0.6, strength=100, permutations=999, seed=0)
SAMPLED_FITS = 12


def measure(bench: Bench) -> Iterator[Figure]:
    frames = max(300, round(FRAMES * bench.scale))
    yield from _papers_design(frames)
    corpus = _large_cohort(bench.folder / f"cohort-{bench.scale}", frames, max(bench.scale, 0.05))
    cost = afdb_cost("run", corpus, "separability")
    name = f"separability, 500 + 200 speakers, whole command ({cost.seconds:.0f} s): peak memory"
    yield Figure(name, cost.megabytes, 4000, unit="MB")


def _papers_design(frames: int) -> Iterator[Figure]:
    is_patient = np.arange(69) < 51
    values = np.array(list(_readings(is_patient, frames)))
    for speaker in (0, 1, 2, 68):
        values[speaker, int(frames * (0.6 + speaker / 300)) :] = np.nan
    own = best_time(lambda: held_out_trials(SpeakerKernel(values, is_patient), SETTINGS))
    trials = held_out_trials(SpeakerKernel(values, is_patient), SETTINGS)
    rows, seconds, largest = values.reshape(69, -1), 0.0, 0.0
    for fit in np.linspace(0, len(trials.odds) - 1, SAMPLED_FITS).astype(int):
        training, held = trials.splits.training[fit], trials.splits.held[fit]
        filled = np.nan_to_num(rows - np.nanmean(rows[training], axis=0))
        seen, strength = filled[training], SETTINGS.strength / filled[training].var(axis=0).sum(dtype=float)
        start = time.perf_counter()
        LogisticRegression(C=strength).fit(seen, is_patient[training]).predict_proba(filled[held])
        seconds += time.perf_counter() - start
        # The timed fit stops at the default tolerance, which is too loose to serve as the reference.
        exact = LogisticRegression(C=strength, tol=1e-8, max_iter=1000).fit(
            seen.astype(float), is_patient[training]
        )
        largest = max(
            largest, np.abs(exact.predict_proba(filled[held])[:, 1] - expit(trials.odds[fit])).max()
        )
    peer = seconds / SAMPLED_FITS * len(trials.odds)
    yield Figure("separability, 51 x 18 x 10 fits on 60 s", own, 500, peer, "scikit-learn loop")
    yield Figure(
        "separability: largest difference from scikit-learn's memberships", float(largest), 0.001, unit=""
    )


def _readings(is_patient: np.ndarray, frames: int) -> Iterator[np.ndarray]:
    """One text of 80 ms phones. Each reader has habits and slips of their own; patients are a little weak."""
    random = np.random.default_rng(0)
    phones = random.integers(1, len(MODEL_PHONES), frames // 8)
    table = np.array([phone_features(phone, "ipa") for phone in MODEL_PHONES])
    for patient in is_patient:
        habits = table * random.uniform(0.6, 0.95 - 0.05 * patient, table.shape)
        slips = np.where(
            random.random(len(phones)) < 0.1, random.integers(1, len(table), len(phones)), phones
        )
        scores = np.repeat(habits[slips], 8, axis=0)
        yield np.clip(scores + np.abs(random.normal(0, 0.03, scores.shape)), 0, 1).astype(np.float32)


def _large_cohort(path: Path, frames: int, scale: float) -> Path:
    """One reader in fourteen stops early, each at a place of their own."""
    corpus = afdb.open(path, create=True)
    if corpus.sql("SELECT count(*) FROM alignments").item():
        return path
    is_patient = np.arange(round(700 * scale)) < round(500 * scale)
    names = [f"s{number:03}" for number in range(len(is_patient))]
    corpus.import_(
        "speakers",
        pl.DataFrame(
            {
                "speaker_id": names,
                "role": np.where(is_patient, "patient", "control"),
                "age": 50 + np.arange(len(names)) % 25,
            }
        ),
    )
    tables = []
    for number, scores in enumerate(_readings(is_patient, frames)):
        scores = scores[: len(scores) - number * frames // 1400] if number % 14 == 0 else scores
        ids = dict.fromkeys(["recording_id", "speaker_id"], pl.lit(names[number]))
        tables.append(
            pl.DataFrame(scores, FEATURES).with_row_index("frame").with_columns(**ids, text_id=pl.lit("text"))
        )
    corpus.import_("frames", pl.concat(tables))
    corpus.align()
    return path
