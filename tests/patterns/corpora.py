"""Small corpora, written straight to the store."""

import numpy as np
import polars as pl

import afdb
from afdb.articulation.features import COLUMN, FEATURES
from afdb.recordings.frame_index import index_rows

_LETTERS = {
    "V": ["vowel"],
    "P": ["stop"],
    "N": ["nasal"],
    "F": ["fric"],
    "_": ["null"],
    "W": ["vowel", "nasal"],
}


def spelt(letters):
    """Scores with a frame for each letter: Vowel, Plosive, Nasal, Fricative, W both V and N, _ silence."""
    scores = np.full((len(letters), len(FEATURES)), 1 / 16, np.float32)
    for frame, letter in enumerate(letters):
        scores[frame, [COLUMN[f"manner_{name}"] for name in _LETTERS.get(letter, [])]] = 7 / 8
    return scores


def corpus_of(path, scores, *, segments=(), indexed=True, scattered=False):
    """Speaker `s<id>` made recording `<id>`, and every second one is a control.

    `scattered` shuffles the rows and spreads them over several files.
    """
    corpus = afdb.open(path, create=True)
    tables = {
        "frames": pl.concat(
            pl.DataFrame(each, FEATURES, orient="row")
            .with_row_index("frame")
            .with_columns(recording_id=pl.lit(name))
            for name, each in scores.items()
        )
    }
    if indexed:
        tables["frame_index"] = pl.concat(index_rows(name, each) for name, each in scores.items())
    recordings = pl.DataFrame(
        {
            "recording_id": name,
            "speaker_id": f"s{name}",
            "role": ["patient", "control"][number % 2],
            "frame_count": len(each),
            "duration_s": len(each) / 100,
            "speech_s": (each[:, 0] < 0.5).sum() / 100,
            "speech_share": (each[:, 0] < 0.5).mean(),
            "frames_hash": f"{len(each)} {each.sum()}",
            "estimator": "imported",
        }
        for number, (name, each) in enumerate(scores.items())
    )
    with corpus.store.commit() as commit:
        commit.append("speakers", recordings["speaker_id", "role"])
        commit.append("recordings", recordings.drop("role"))
        columns = ["recording_id", "tier", "start_s", "end_s", "label", "source"]
        commit.append("segments", pl.DataFrame(list(segments), columns, orient="row"))
        for table, rows in tables.items():
            shuffled = rows.sample(fraction=1, shuffle=True, seed=0)
            for part in shuffled.iter_slices(rows.height // 3 + 1) if scattered else [rows]:
                commit.append(table, part)
    return corpus


def in_frames(matches):
    return [
        (name, *(round(100 * time) for time in times))
        for name, *times in matches["recording_id", "start_s", "anchor_s", "end_s"].rows()
    ]
