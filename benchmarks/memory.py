"""The peak memory of large ingests and listings, and the room that frames take."""

import shutil
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import soundfile
import soxr

import afdb
from benchmarks.corpora import READING_HOURS, long_corpus, readings, real_speech
from benchmarks.harness import Bench, Figure
from benchmarks.processes import afdb_cost
from benchmarks.queries import INDEXED, UNINDEXED

LONG_HOURS, LONG_RATE = 3, 48_000


def measure(bench: Bench) -> Iterator[Figure]:
    corpus = bench.folder / "ingested"
    for name, source in (
        (f"one {LONG_HOURS * bench.scale:g} h recording at 48 kHz", _long_recording(bench)),
        (f"{READING_HOURS * bench.scale:g} h of readings", readings(bench)[0].parent),
    ):
        shutil.rmtree(corpus, ignore_errors=True)
        cost = afdb_cost("ingest", corpus, source, "--device", "cpu")
        yield Figure(f"Peak memory of ingesting {name}", cost.megabytes, 2000, unit="MB")
    yield Figure("Frames and index, an hour", _megabytes_an_hour(corpus), 12, unit="MB")
    shutil.rmtree(corpus)
    for name, pattern, *options in (
        ("matches", INDEXED),
        ("matches without the index", UNINDEXED),
        ("matches with measures", INDEXED, "--measures"),
    ):
        cost = afdb_cost("query", long_corpus(bench), pattern, *options, "-o", bench.folder / "found.parquet")
        yield Figure(f"Peak memory, listing {name}", cost.megabytes, 2000, unit="MB")


def _megabytes_an_hour(path: Path) -> float:
    corpus = afdb.open(path)
    tables = corpus.store.snapshot().manifest.tables
    size = sum(file.size for table in ("frames", "frame_index") for file in tables[table])
    return size / 1e6 / corpus.sql("SELECT sum(duration_s) / 3600 FROM recordings").item()


def _long_recording(bench: Bench) -> Path:
    path = bench.folder / "long.wav"
    if not path.exists():
        readings = cycle(soxr.resample(samples, rate, LONG_RATE) for samples, rate in real_speech())
        with soundfile.SoundFile(
            draft := path.with_suffix(".draft"), "w", LONG_RATE, 1, format="WAV"
        ) as file:
            while (left := round(LONG_HOURS * 3600 * bench.scale * LONG_RATE) - file.frames) > 0:
                file.write(next(readings)[:left])
        draft.rename(path)
    return path
