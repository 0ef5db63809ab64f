"""The whole `afdb ingest`, and its way from audio to frames alone, against a plain script."""

import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from afdb.articulation.estimator import load_estimator
from afdb.formats.audio import read_audio
from afdb.workers import parallel_map
from benchmarks.corpora import READING_HOURS, readings
from benchmarks.harness import Bench, Figure, best_time
from benchmarks.plain_script import PlainScript
from benchmarks.processes import afdb_seconds

PEER = "librosa and six nets"

# The steps that store nothing run on every so many files; their time grows evenly.
SAMPLED = 12


def measure(bench: Bench) -> Iterator[Figure]:
    files = readings(bench)
    sample, script = files[::SAMPLED], PlainScript()
    # The script's libraries can get in each other's way on few cores, so it also gets to use one thread.
    script_s = best_time(lambda: script.run(sample), 2)
    with threadpool_limits(1):
        script_s = min(script_s, best_time(lambda: script.run(sample), 2)) * len(files) / len(sample)
    hours = f"{READING_HOURS * bench.scale:g} h"
    seconds = _frames_time(sample) * len(files) / len(sample)
    yield Figure(f"Audio files to frames, {hours}", seconds, 1, script_s, PEER)
    shutil.rmtree(corpus := bench.folder / "ingested", ignore_errors=True)
    seconds = afdb_seconds("ingest", corpus, files[0].parent, "--device", "cpu")
    yield Figure(f"`afdb ingest` of {hours}, whole process", seconds, 1.5, script_s, PEER)
    shutil.rmtree(corpus)


def _frames_time(files: list[Path]) -> float:
    estimator = load_estimator("default", "cpu")

    def scores(file: Path) -> np.ndarray:
        return estimator.scores(*read_audio(file))

    return best_time(lambda: deque(parallel_map(scores, files, description="Estimating"), 0), 2)
