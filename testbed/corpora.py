"""Small corpora, made through the public API."""

import numpy as np
import polars as pl
import soundfile

import afdb
from afdb.articulation.features import FEATURES
from afdb.articulation.phones import phone_features

PHONES = ("a", "t", "i", "k", "u", "n", "s", "o", "p", "l", "e", "m")
TEXT = "De kat pakt een koek. De bakker kijkt toe."


def synthetic_scores(phones=40, *, text_seed=0, seed=0, noise=0.05):
    """One reading, (frames, 28). `text_seed` draws the phones; `seed` their lengths and the noise."""
    text, reading = np.random.default_rng(text_seed), np.random.default_rng(seed)
    order = np.cumsum(text.integers(1, len(PHONES), phones)) % len(PHONES)
    silence = [feature.endswith("_null") for feature in FEATURES]
    targets = np.array([silence, *(phone_features(PHONES[index]) for index in order), silence], float)
    steps = np.repeat(targets, [20, *reading.integers(6, 13, phones), 20], axis=0)
    padded = np.pad(steps, ((1, 1), (0, 0)), "edge")
    smooth = 0.05 + 0.9 * (padded[:-2] + 2 * steps + padded[2:]) / 4
    return np.clip(smooth + reading.normal(0, noise, smooth.shape), 0, 1).astype(np.float32)


def frames_table(scores, recordings=None, text_id="text"):
    """The rows that `import frames` takes. By default each recording is its own speaker."""
    rows = pl.concat(
        pl.from_numpy(np.asarray(array, np.float32), list(FEATURES), orient="row")
        .with_row_index("frame")
        .with_columns(recording_id=pl.lit(name))
        for name, array in scores.items()
    )
    if recordings is not None:
        rows = rows.join(pl.DataFrame(recordings), "recording_id", "left", maintain_order="left")
    defaults = {"speaker_id": pl.col("recording_id"), "text_id": pl.lit(text_id, pl.String)}
    return rows.with_columns(
        value.alias(name) for name, value in defaults.items() if name not in rows.columns
    )


def frames_corpus(path, scores, *, speakers=None, recordings=None, text_id="text"):
    """A corpus of imported frames. `scores` maps recording ids to arrays of shape (frames, 28).

    `speakers` is a speakers sheet, and `recordings` has `recording_id` with any of `speaker_id`,
    `text_id`, `visit` and `days_since_treatment`; each is a data frame, or what makes one.
    """
    corpus = afdb.open(path, create=True)
    if speakers is not None:
        corpus.import_("speakers", pl.DataFrame(speakers))
    corpus.import_("frames", frames_table(scores, recordings, text_id))
    return corpus


def spoken_sources(folder, *, patients=2, controls=2, text=TEXT, language="nl"):
    """Write eSpeak NG readings by p1, p2, ... (slower) and c1, c2, ..., with their three sheets."""
    from afdb.demo.voices import speak

    (folder / "audio").mkdir(parents=True)
    ids = [f"p{number + 1}" for number in range(patients)] + [f"c{number + 1}" for number in range(controls)]
    speakers = []
    for number, name in enumerate(ids):
        role, sex = "patient" if number < patients else "control", "mf"[number % 2]
        pace = (135 if role == "patient" else 165) + 3 * (number % 7)
        audio = speak(text, language, variant=f"{sex}{number // 2 % 4 + 1}", words_per_minute=pace)
        samples = np.pad(audio.samples, audio.rate // 4)
        samples += np.random.default_rng(number).normal(0, 3e-4, len(samples))
        soundfile.write(folder / "audio" / f"{name}.wav", samples, audio.rate)
        speakers.append({"speaker_id": name, "role": role, "sex": sex, "age": 50 + 7 * number % 25})
    pl.DataFrame(speakers).write_csv(folder / "speakers.csv")
    files = [f"audio/{name}.wav" for name in ids]
    pl.DataFrame({"file": files, "speaker_id": ids, "text_id": "text"}).write_csv(folder / "recordings.csv")
    pl.DataFrame({"text_id": "text", "language": language, "text": text}).write_csv(folder / "texts.csv")
    return folder


def spoken_corpus(path, *, model=None, **cohort):
    """A corpus with audio, ingested from `spoken_sources`, which lie beside it in `NAME-sources`."""
    folder = spoken_sources(path.with_name(f"{path.name}-sources"), **cohort)
    corpus = afdb.open(path, create=True)
    corpus.ingest(
        folder / "recordings.csv", speakers=folder / "speakers.csv", texts=folder / "texts.csv", model=model
    )
    return corpus
