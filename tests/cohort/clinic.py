"""A small synthetic clinic whose impairments are known."""

import numpy as np
import polars as pl

from afdb.articulation.features import COLUMN
from testbed.corpora import frames_corpus
from testbed.readings import made_up_text, read

TEXT = made_up_text(0, words=12)
PATIENTS = [f"p{number:02}" for number in range(12)]
CONTROLS = [f"c{number:02}" for number in range(10)]
ADVANCED = PATIENTS[6:]


def reading(seed, plosives=1.0, nasality=0.0, words=None, tempo=1.0):
    scores = read(TEXT[:words], seed, plosives=plosives, tempo=tempo).scores
    scores[:, COLUMN["manner_nasal"]] += nasality * scores[:, COLUMN["manner_vowel"]]
    return np.clip(scores, 0, 1)


def clinic(path):
    """Before treatment the patients are healthy. After it their plosives are weak, most so with advanced
    tumours; p00's vowels are nasal; p01 stops early; p02 and p03 stay away.
    """
    scores = {name: reading(seed) for seed, name in enumerate(CONTROLS)}
    recordings = [(name, name, None, None) for name in CONTROLS]
    for seed, name in enumerate(PATIENTS):
        scores[f"{name}_pre"] = reading(100 + seed)
        recordings.append((f"{name}_pre", name, "pre", -7))
        if name not in ("p02", "p03"):
            plosives, nasality = 0.3 if name in ADVANCED else 0.6, 0.3 * (name == "p00")
            scores[f"{name}_post"] = reading(
                200 + seed, plosives, nasality, 7 if name == "p01" else None, 1.25
            )
            recordings.append((f"{name}_post", name, "post", 180))
    speakers = pl.DataFrame(
        {
            "speaker_id": PATIENTS + CONTROLS,
            "role": ["patient"] * 12 + ["control"] * 10,
            "sex": ["f", "m"] * 11,
            "age": [50 + (7 * number) % 20 for number in range(22)],
            "t_stage": ["T1"] * 6 + ["T4"] * 6 + [None] * 10,
            "site": ["tonsil", "mobile tongue"] * 6 + [None] * 10,
            "location": ["oropharynx", "oral"] * 6 + [None] * 10,
        }
    )
    columns = ["recording_id", "speaker_id", "visit", "days_since_treatment"]
    corpus = frames_corpus(
        path, scores, speakers=speakers, recordings=pl.DataFrame(recordings, columns, orient="row")
    )
    ratings = [
        (
            recording_id,
            rater,
            "clarity",
            9 - (visit == "post") * (2 + 3 * (name in ADVANCED)) + (row + int(rater)) % 3 / 4,
        )
        for row, (recording_id, name, visit, _) in enumerate(recordings)
        for rater in "12"
    ]
    corpus.import_(
        "ratings", pl.DataFrame(ratings, ["recording_id", "rater", "scale", "value"], orient="row")
    )
    corpus.align()
    return corpus


def value(run, measure, **keys):
    return run.summary.filter(measure=measure, **keys).row(0, named=True)
