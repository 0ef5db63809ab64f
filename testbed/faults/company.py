"""A reader and a second writer that keep using a corpus while another process is killed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

import afdb
from afdb.store.snapshot import Snapshot
from testbed.faults.study import RATED

SCALE = "second writer"

# It joins tables that commands change together, so half a commit would give an answer of its own.
_SUMMARY = """SELECT
    (SELECT count(*) FROM speakers), (SELECT count(*) FROM tumours), (SELECT sum(age) FROM speakers),
    (SELECT count(*) FROM recordings), (SELECT min(estimator) FROM recordings),
    (SELECT count(*) FROM frames), (SELECT count(*) FROM frames WHERE manner_vowel >= 0.5),
    (SELECT count(*) FROM alignments), (SELECT count(snapshot) FROM runs), (SELECT count(*) FROM measured)"""


@dataclass
class Company:
    """`ratings` are the values whose import returned, and `answers` all that the reader saw."""

    ratings: list[float] = field(default_factory=list)
    answers: list[tuple] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def summary(snapshot: Snapshot) -> tuple:
    return snapshot.sql(_SUMMARY).row(0)


@contextmanager
def company(path: Path, pause_s: float) -> Iterator[Company]:
    seen, done = Company(), threading.Event()
    reader, writer = afdb.open(path), afdb.open(path)

    def read() -> None:
        seen.answers.append(reader.sql(_SUMMARY).row(0))

    def write() -> None:
        value = float(len(seen.ratings))
        row = {"recording_id": RATED, "rater": f"r{value:.0f}", "scale": SCALE, "value": value}
        writer.import_("ratings", pl.DataFrame([row]))
        seen.ratings.append(value)

    def repeat(step: Callable[[], None]) -> None:
        try:
            step()
            while not done.wait(pause_s):
                step()
            step()  # Straight after the kill, too.
        except Exception as error:
            seen.errors.append(f"a {step.__name__} beside it failed: {error!r}")

    threads = [threading.Thread(target=repeat, args=(step,)) for step in (read, write)]
    for thread in threads:
        thread.start()
    try:
        yield seen
    finally:
        done.set()
        for thread in threads:
            thread.join()
