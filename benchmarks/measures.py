"""All that `best` needs against openSMILE's ComParE set, on the same stored audio and the same cores."""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import opensmile
import polars as pl
import soundfile

import afdb
from afdb.articulation.pronunciation import _phones
from afdb.measures.clips.spans import words_of
from afdb.workers import core_count
from benchmarks.harness import SHARED_DATA, Bench, Figure, best_time

_RECORDINGS = 400


def _corpus(bench: Bench) -> Path:
    """Sentences of a few seconds, each with a text of its own."""
    path, source = bench.folder / "rated-sample", SHARED_DATA / "rated"
    if not path.exists():
        rows = pl.read_csv(source / "recordings.csv", infer_schema=False)
        rows = rows.sample(min(max(round(_RECORDINGS * bench.scale), 10), rows.height), seed=0)
        sheet = bench.folder / "rated-sample.csv"
        rows.with_columns(file=f"{source}/" + pl.col("file")).write_csv(sheet)
        afdb.open(path, create=True).ingest(sheet, texts=source / "texts.csv")
    return path


def _first_time(path: Path, copy: Path) -> float:
    """From stored audio to committed features: decoding, the estimator, eSpeak NG and alignment included."""
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(path, copy)
    words_of.cache_clear()
    _phones.cache_clear()
    start = time.perf_counter()
    afdb.open(copy).measure("features")
    return time.perf_counter() - start


def measure(bench: Bench) -> Iterator[Figure]:
    path, copy = _corpus(bench), bench.folder / "rated-measured"
    files = [path / name for name in afdb.open(path).sql("SELECT audio_file FROM recordings").to_series()]
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)

    def compare() -> None:
        # openSMILE releases the GIL, so threads use every core.
        with ThreadPoolExecutor(core_count()) as pool:
            list(pool.map(lambda file: smile(*soundfile.read(file, dtype="float32")), files))

    peer, name = best_time(compare, 2), "openSMILE ComParE"
    first = min(_first_time(path, copy) for _ in range(3))
    yield Figure(f"All that `best` needs, {len(files)} sentences", first, 3, peer, name)
    again = best_time(lambda: afdb.open(copy).measure("features"))
    yield Figure("The same a second time", again, 20, peer, name)
