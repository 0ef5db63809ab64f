"""Time and peak memory of a whole process."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def python_cost(*arguments: object) -> Cost:
    """Run Python with these arguments, sampling the resident memory of it and its children."""
    start, peak = time.perf_counter(), 0
    with TemporaryFile() as errors:
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.02)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(errors.read().decode())
    return Cost(time.perf_counter() - start, peak / 1e6)


def afdb_cost(*arguments: object) -> Cost:
    return python_cost("-m", "afdb", *arguments)


def afdb_seconds(*arguments: object, code: Path | None = None) -> float:
    """The wall time of a command, which no sampling of memory slows. `code` is another checkout to run."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "afdb", *map(str, arguments)], cwd=code, capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return time.perf_counter() - start
