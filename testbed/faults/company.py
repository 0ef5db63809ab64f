"""A reader and a second writer that keep using a corpus while another process is killed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from afdb.corpus import Corpus
from afdb.store.snapshot import Snapshot
from testbed.faults.victim import Outcome

SCALE = "second writer"

# It joins tables that commands change together, so half a commit would give an answer of its own.
_SUMMARY = """SELECT
    (SELECT count(*) FROM speakers), (SELECT count(*) FROM tumours), (SELECT sum(age) FROM speakers),
    (SELECT count(*) FROM recordings), (SELECT min(estimator) FROM recordings),
    (SELECT count(*) FROM frames), (SELECT count(*) FROM frames WHERE manner_vowel >= 0.5),
    (SELECT count(*) FROM alignments), (SELECT count(snapshot) FROM runs), (SELECT count(*) FROM measured),
    (SELECT count(*) FROM trials), (SELECT count(*) FROM verdicts), (SELECT count(*) FROM visits)"""


def summary(snapshot: Snapshot) -> tuple:
    return snapshot.sql(_SUMMARY).row(0)


class Company:
    """Both start at the victim's first write, and the reader again at each commit. `finish` follows the kill.

    `ratings` are the values whose import returned, and `answers` all that the reader saw.
    """

    def __init__(self, corpus: Corpus, rated: str) -> None:
        self.ratings: list[float] = []
        self.answers: list[tuple] = []
        self.errors: list[str] = []
        self._corpus, self._rated, self._commits = corpus, rated, 0
        self._reader, self._writer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def on_write(self, victim: Outcome) -> None:
        if victim.writes == 1:
            self._writer.submit(self._try, self._write)
        if victim.writes == 1 or len(victim.manifests) > self._commits:
            self._reader.submit(self._try, self._read)
        self._commits = len(victim.manifests)

    def finish(self) -> None:
        self._reader.submit(self._try, self._read)
        self._writer.submit(self._try, self._write)
        self._reader.shutdown()
        self._writer.shutdown()

    def _try(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            self.errors.append(f"a {step.__name__[1:]} beside it failed: {error!r}")

    def _read(self) -> None:
        # As stored, since a whole state may lack alignments, which `sql` would refuse.
        self.answers.append(self._corpus.store.read(lambda snapshot: summary(snapshot.stored)))

    def _write(self) -> None:
        value = float(len(self.ratings))
        row = {"recording_id": self._rated, "rater": f"r{value:.0f}", "scale": SCALE, "value": value}
        with self._corpus.store.commit() as commit:
            commit.append("ratings", pl.DataFrame([row]))
        self.ratings.append(value)
