"""How far coughs, beeps, clicks and talk move the numbers of `stella`'s readers, and what a wrong text gives.

python -m benchmarks.accuracy.intrusions

The thresholds were chosen on other readers, and of `rated` on other recordings, than these.
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import polars as pl
import soundfile
import typer

import afdb
from afdb.acoustics.spectrum import RATE, resample
from afdb.cli.output import emit
from afdb.cohort.paces import reading_paces
from afdb.corpus import Corpus
from afdb.formats.audio import read_audio
from benchmarks.harness import SHARED_DATA
from testbed.intrusions import (
    at_peak,
    beep,
    buzz,
    cleared_throat,
    click,
    cough,
    inserted,
    mixed,
    rustle,
    tune,
)

STELLA = SHARED_DATA / "stella"


def speech(path: Path) -> np.ndarray:
    return resample(*read_audio(path))


def disturbed(
    clean: np.ndarray, words: pl.DataFrame, talk: np.ndarray, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each event's name, and the reading with it. The last two are the reader's own, and must count."""
    random = np.random.default_rng(seed)
    starts, ends = (np.rint(words[edge].to_numpy() * RATE).astype(int) for edge in ("start_s", "end_s"))
    longest = 10 + int(np.argmax((starts[1:] - ends[:-1])[10:55]))
    pause, word = (ends[longest] + starts[longest + 1]) // 2, int(random.integers(5, 60))
    sounds = {
        "cough, 26 dB": at_peak(cough(RATE, seed=seed), clean, 26),
        "cough, 6 dB": at_peak(cough(RATE, 0.4, seed), clean, 6),
        "beep, 14 dB": at_peak(beep(RATE, hertz=random.uniform(400, 3000)), clean, 14),
        "click, 30 dB": at_peak(click(RATE), clean, 30),
    }
    for name, sound in sounds.items():
        yield f"{name}, over speech", mixed(clean, sound, starts[word])
        yield f"{name}, outside speech", inserted(clean, sound, (0, pause, len(clean))[seed % 3])
    talk = talk[3 * seed * RATE :][: 30 * RATE]
    talk = talk * clean.std() / talk.std() * 10 ** (random.uniform(-6, 6) / 20)
    yield "30 s of talk first", inserted(clean, talk, 0)
    yield "10 s of talk after", inserted(clean, talk[: 10 * RATE], len(clean))
    yield "6 s of talk in a pause", inserted(clean, talk[: 6 * RATE], pause)
    yield "2 s of talk inside a phrase", inserted(clean, talk[: 2 * RATE], starts[word])
    yield "2 s of talk over speech", mixed(clean, talk[: 2 * RATE], starts[word])
    for seconds, decibels in ((2, -8), (2, 6), (5, 0)):
        over = talk[: seconds * RATE] * 10 ** (decibels / 20) * clean.std() / talk[: seconds * RATE].std()
        yield f"{seconds} s of talk over speech, {decibels} dB", mixed(clean, over, starts[min(word, 45)])
    low_tune = tune(RATE, random.choice([262, 294, 330, 392, 440, 523], 10), 0.25, fading=0.4)
    for name, sound in {
        "3 s of rustle": at_peak(rustle(RATE, 3, seed), clean, -10),
        "a cleared throat": at_peak(cleared_throat(RATE, 1.4, seed), clean, -6),
        "4 s of a buzzer": at_peak(buzz(RATE, 4, random.uniform(90, 300)), clean, -8),
        "a low tune": at_peak(low_tune, clean, -6),
    }.items():
        yield f"{name}, in a pause", inserted(clean, sound, pause)
        if "throat" not in name:
            yield f"{name}, over speech", mixed(clean, sound, starts[min(word, 45)])
    yield "own: four words said twice", inserted(clean, clean[starts[word] : starts[word + 4]], starts[word])
    yield "own: a pause of 3 s", inserted(clean, random.normal(0, clean.std() / 300, 3 * RATE), pause)


def numbers(corpus: Corpus) -> pl.DataFrame:
    """Each recording's deviation, pace and mean pitch. One that is dropped has no deviation."""
    scores = corpus.run("deviation").table("speakers").select("recording_id", deviation="score")
    paces = corpus.store.read(lambda snapshot: reading_paces(snapshot, snapshot.table("recordings")))
    rows = corpus.sql("SELECT recording_id, pitch_mean_hz AS pitch FROM pitch_measures")
    return rows.join(scores, "recording_id", "left").join(
        paces.select("recording_id", pace="speaking_rate"), "recording_id", "left"
    )


def event_rows(folder: Path, readers: int, rebuild: bool) -> pl.DataFrame:
    """Half of the tested readers are native speakers, who are then no part of the norm."""
    times = pl.read_csv(STELLA / "word-times.csv").sort("recording_id", "position")
    speakers = pl.read_csv(STELLA / "speakers.csv").select("speaker_id", "role")
    untuned = speakers.filter(
        pl.col("speaker_id").is_in(times["recording_id"].unique().sort()[1::2].implode())
    )
    tested = [
        name
        for _, own in untuned.sort("speaker_id").group_by("role", maintain_order=True)
        for name in own["speaker_id"][: readers // 2]
    ]
    books = sorted((SHARED_DATA / "phones-english").glob("*.flac"))
    voices = sorted({path.name.partition("-")[0] for path in books})
    talks = [
        np.concatenate([speech(path) for path in books if path.name.startswith(each)]) for each in voices
    ]
    copies = []
    for seed, name in enumerate(tested):
        clean = speech(STELLA / f"audio/{name}.flac")
        events = disturbed(clean, times.filter(recording_id=name), talks[seed % len(talks)], seed)
        for number, (event, samples) in enumerate(events):
            soundfile.write(folder / f"{name}-{number}.wav", samples / abs(samples).max() / 2, RATE, "PCM_24")
            copies.append({"recording_id": f"{name}-{number}", "reader": name, "event": event})
    roles = speakers.with_columns(
        role=pl.when(pl.col("speaker_id").is_in(tested)).then(pl.lit("patient")).otherwise("role")
    )
    events = pl.DataFrame(copies)
    roles = pl.concat([roles, events.select(speaker_id="recording_id", role=pl.lit("patient"))])
    corpus = afdb.open(folder / "study", create=True)
    corpus.ingest(STELLA / "recordings.csv", speakers=roles, texts=STELLA / "texts.csv")
    if not rebuild:
        corpus.align()
    corpus.ingest(*folder.glob("*.wav"), text_id="stella")
    corpus.align()
    found = numbers(corpus)
    pairs = events.join(found, "recording_id").join(
        found, left_on="reader", right_on="recording_id", suffix="_clean"
    )
    moved = (pl.col("deviation") - pl.col("deviation_clean")).abs()
    pace, pitch = (100 * (pl.col(name) / pl.col(f"{name}_clean") - 1) for name in ("pace", "pitch"))
    return pairs.group_by("event", maintain_order=True).agg(
        readers=pl.len(),
        dropped=pl.col("deviation").null_count(),
        median_deviation_move=moved.median(),
        most_deviation_move=moved.max(),
        mean_pace_percent=pace.mean(),
        most_pace_percent=pace.abs().max(),
        most_pitch_percent=pitch.abs().max(),
    )


def text_rows(folder: Path) -> Iterator[tuple[str, int, int, int]]:
    """For right and wrong texts: the recordings, those without words, and those with anything set aside."""

    def counted(name: str, corpus: Corpus, where: str = "true") -> tuple[str, int, int, int]:
        corpus.align()
        return name, *corpus.sql(
            f"""SELECT count(*), count_if(words IS NULL),
                count_if(recording_id IN (SELECT recording_id FROM set_aside))
            FROM alignment_quality WHERE {where}"""
        ).row(0)

    def retyped(corpus: Corpus, text: pl.Expr) -> Corpus:
        corpus.import_(
            "texts", corpus.sql("FROM texts ORDER BY text_id").with_columns(text=text), replace=True
        )
        return corpus

    for name in ("stella", "saarbruecken", "rated"):
        source, corpus = SHARED_DATA / name, afdb.open(folder / name, create=True)
        sheet = pl.read_csv(source / "recordings.csv", infer_schema=False).sort("file")
        sheet = sheet[3::4] if name == "rated" else sheet[1::2]
        sheet = sheet.with_columns(file=f"{source}/" + pl.col("file"))
        corpus.ingest(sheet, texts=source / "texts.csv")
        yield counted(f"{name}, right texts", corpus)
        if name == "rated":
            yield counted("rated, each with another's text", retyped(corpus, pl.col("text").shuffle(0)))
            continue
        if name == "saarbruecken":
            others = sorted((SHARED_DATA / "nasalised").rglob("*.flac"))[::8]
            corpus.ingest(*others, text_id=sheet["text_id"][0])
            names = ", ".join(repr(path.stem) for path in others)
            yield counted("saarbruecken, other sentences among them", corpus, f"recording_id IN ({names})")
            corpus.remove(*(path.stem for path in others))
        wrong = "Seven birds fly south." if name == "stella" else "Wir fahren heute nach Berlin."
        yield counted(f"{name}, a wrong text", retyped(corpus, pl.lit(wrong)))


def main(
    folder: Annotated[
        Path | None, typer.Option(help="Where to work. By default the temporary folder.")
    ] = None,
    readers: Annotated[int, typer.Option(help="Readers who get each event; 0 for none.")] = 6,
    rebuild: Annotated[
        bool, typer.Option(help="Build the reference from the disturbed readings too.")
    ] = False,
    texts: Annotated[bool, typer.Option(help="Try right and wrong texts too.")] = True,
) -> None:
    logging.getLogger("afdb").setLevel(logging.ERROR)
    with TemporaryDirectory(dir=folder) as work:
        if readers:
            emit(event_rows(Path(work), readers, rebuild))
        if texts:
            columns = ["case", "recordings", "without_words", "with_something_set_aside"]
            emit(pl.DataFrame(list(text_rows(Path(work))), columns, orient="row"))


if __name__ == "__main__":
    typer.run(main)
