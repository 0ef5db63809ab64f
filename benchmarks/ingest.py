"""Audio to frames, and the whole `afdb ingest`, against a plain script; their size and memory."""

import shutil
from collections import deque
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
import soxr
from threadpoolctl import threadpool_limits

import afdb
from afdb.articulation.estimator import load_estimator
from afdb.formats.audio import read_audio
from afdb.workers import parallel_map
from benchmarks.harness import SHARED_DATA, Bench, Figure, best_time
from benchmarks.plain_script import PlainScript
from benchmarks.processes import Cost, afdb_cost

HOURS = 5
LONG_HOURS, LONG_RATE = 3, 48_000
PEER = "librosa and six nets"

# The steps that store nothing run on every so many files; their time grows evenly.
SAMPLED = 6


def measure(bench: Bench) -> Iterator[Figure]:
    files = _readings(bench)
    sample, script = files[::SAMPLED], PlainScript()
    # The script's libraries can get in each other's way on few cores, so it also gets to use one thread.
    script_s = best_time(lambda: script.run(sample), 2)
    with threadpool_limits(1):
        script_s = min(script_s, best_time(lambda: script.run(sample), 2)) * len(files) / len(sample)
    hours = f"{HOURS * bench.scale:g} h"
    for model, target in (("paper", 2), ("default", 1)):
        seconds = _frames_time(model, sample) * len(files) / len(sample)
        yield Figure(f"Audio files to frames, `{model}`, {hours}", seconds, target, script_s, PEER)
    for model, target in (("paper", 1), ("default", 1.5)):
        cost = _ingest(bench, files[0].parent, model)
        yield Figure(
            f"`afdb ingest`, `{model}`, {hours}, whole process", cost.seconds, target, script_s, PEER
        )
    yield Figure(f"Peak memory of ingesting {hours}", cost.megabytes, 2000, unit="MB")
    yield Figure("Frames and index, an hour", _megabytes_an_hour(bench.folder / "ingested"), 12, unit="MB")
    cost = _ingest(bench, _long_recording(bench), "default")
    name = f"Peak memory of ingesting one {LONG_HOURS * bench.scale:g} h recording at 48 kHz"
    yield Figure(name, cost.megabytes, 2000, unit="MB")
    shutil.rmtree(bench.folder / "ingested")


def _frames_time(model: str, files: list[Path]) -> float:
    estimator = load_estimator(model, "cpu")

    def scores(file: Path) -> np.ndarray:
        return estimator.scores(*read_audio(file))

    return best_time(lambda: deque(parallel_map(scores, files, description=model), 0), 2)


def _ingest(bench: Bench, source: Path, model: str) -> Cost:
    shutil.rmtree(corpus := bench.folder / "ingested", ignore_errors=True)
    return afdb_cost("ingest", corpus, source, "--model", model, "--device", "cpu")


def _megabytes_an_hour(path: Path) -> float:
    corpus = afdb.open(path)
    tables = corpus.store.snapshot().manifest.tables
    size = sum(file.size for table in ("frames", "frame_index") for file in tables[table])
    return size / 1e6 / corpus.sql("SELECT sum(duration_s) / 3600 FROM recordings").item()


def _real_speech() -> list[tuple[np.ndarray, int]]:
    files = sorted((SHARED_DATA / "stella" / "audio").glob("*.flac"))
    if not files:
        raise SystemExit(f"This benchmark needs the real speech in {SHARED_DATA}")
    return [soundfile.read(file, dtype="int16") for file in files]


def _readings(bench: Bench) -> list[Path]:
    """Real readings of about 21 s as FLAC. Each copy starts a little later, so no two score the same."""
    folder = bench.folder / "readings"
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(exist_ok=True)
        seconds = 0.0
        for number, (samples, rate) in enumerate(cycle(_real_speech())):
            if seconds >= HOURS * 3600 * bench.scale:
                break
            soundfile.write(draft / f"{number:05}.flac", samples[number:], rate)
            seconds += (len(samples) - number) / rate
        draft.rename(folder)
    return sorted(folder.glob("*.flac"))


def _long_recording(bench: Bench) -> Path:
    path = bench.folder / "long.wav"
    if not path.exists():
        readings = cycle(soxr.resample(samples, rate, LONG_RATE) for samples, rate in _real_speech())
        with soundfile.SoundFile(
            draft := path.with_suffix(".draft"), "w", LONG_RATE, 1, format="WAV"
        ) as file:
            while (left := round(LONG_HOURS * 3600 * bench.scale * LONG_RATE) - file.frames) > 0:
                file.write(next(readings)[:left])
        draft.rename(path)
    return path
