"""Verdicts on their way to the corpus, so that a key press never waits for a commit."""

import os
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from afdb.errors import AfdbError
from afdb.patterns.verdicts import Judged, Verdict, store_verdicts, stored_verdicts
from afdb.progress import log
from afdb.store.store import Store

_RETRY_S = 1.0
# A commit that takes longer than this is waiting for another writer.
_PATIENCE_S = 3.0
_READ_ONLY = "The corpus is read-only, so verdicts cannot be saved."

Verdicts = Mapping[Judged, Verdict | None]


@dataclass(frozen=True)
class Saving:
    """What became of the verdicts that this server was `given`, whichever tab gave them.

    Those `waiting` are not yet in the corpus, and `problem` says why if that may last. Those `lost` never
    will be, since their recording was replaced or removed, or another server stored its verdict first.
    """

    given: int
    waiting: int
    lost: int
    problem: str | None


class VerdictQueue:
    """One thread commits whatever has gathered. A verdict leaves the queue only once it is stored."""

    def __init__(self, store: Store) -> None:
        self.changes = 0
        self._store = store
        self._given: dict[Judged, Verdict | None] = {}
        # For each verdict that waits, the stored one that it is meant to replace.
        self._waiting: dict[Judged, Verdict | None] = {}
        self._overruled: set[Judged] = set()
        self._stored: tuple[int, Verdicts] = (-1, {})
        self._changed = threading.Condition()
        self._closing = False
        self._failure: str | None = None
        self._committing_since: float | None = None
        self._thread = threading.Thread(target=self._work, name="afdb verdicts", daemon=True)

    def put(self, verdicts: Verdicts, seen: Verdicts) -> list[Judged]:
        """Take verdicts, and return the matches refused for having another than the tab had `seen`."""
        if self._is_read_only():
            raise AfdbError(_READ_ONLY)
        with self._changed:
            now = dict(zip(verdicts, self.current(verdicts), strict=True))
            refused = [match for match in verdicts if seen.get(match, now[match]) != now[match]]
            for match in verdicts.keys() - refused:
                self._waiting.setdefault(match, now[match])
                self._given[match] = verdicts[match]
                self.changes += 1
            if self._thread.ident is None:
                self._thread.start()
            self._changed.notify()
        return refused

    def current(self, matches: Iterable[Judged]) -> list[Verdict | None]:
        """Each match's verdict as it is stored, or is about to be."""
        with self._changed:
            stored = self._in_corpus()
            return [self._given[match] if match in self._waiting else stored.get(match) for match in matches]

    def status(self) -> Saving:
        with self._changed:
            done = [match for match, verdict in self._given.items() if verdict and match not in self._waiting]
            gone = set(done) - self._in_corpus().keys() if done else set()
            return Saving(len(self._given), len(self._waiting), len(gone | self._overruled), self._problem())

    def close(self) -> None:
        """Make a last attempt, and raise if any verdict is left."""
        with self._changed:
            if self._closing or self._thread.ident is None:
                return
            self._closing = True
            self._changed.notify()
        if self._waiting:
            log.info("Saving the last verdicts. Another Ctrl+C would lose them.")
        self._thread.join()
        if self._waiting:
            raise AfdbError(f"{self._store.root}: {self._failure} Verdicts lost: {len(self._waiting)}.")

    def _is_read_only(self) -> bool:
        return not os.access(self._store.root, os.W_OK)

    def _problem(self) -> str | None:
        if self._is_read_only():
            return _READ_ONLY
        if (since := self._committing_since) is not None and time.monotonic() - since > _PATIENCE_S:
            return "Another command is writing to the corpus. Verdicts are saved after it."
        return self._failure

    def _in_corpus(self) -> Verdicts:
        if self._stored[0] != self._store.snapshot().number:
            self._stored = self._store.read(lambda snapshot: (snapshot.number, stored_verdicts(snapshot)))
        return self._stored[1]

    def _work(self) -> None:
        last_attempt = False
        while not last_attempt:
            with self._changed:
                if self._failure and not self._closing:
                    self._changed.wait(_RETRY_S)
                self._changed.wait_for(lambda: self._waiting or self._closing)
                replacing, last_attempt = dict(self._waiting), self._closing
                batch = {match: self._given[match] for match in replacing}
            if batch:
                self._commit(batch, replacing)

    def _commit(self, batch: Verdicts, replacing: Verdicts) -> None:
        self._committing_since = time.monotonic()
        try:
            overruled = store_verdicts(self._store, batch, replacing)
        except Exception as error:  # Whatever it is, the listener must hear of it.
            self._failure = f"Verdicts cannot be saved: {getattr(error, 'strerror', None) or error}."
            return
        finally:
            self._committing_since = None
        with self._changed:
            self._failure = None
            self._overruled = self._overruled.difference(batch).union(overruled)
            self.changes += 1
            for match, verdict in batch.items():
                if self._given[match] == verdict:
                    del self._waiting[match]
                else:  # The listener has changed their mind since.
                    self._waiting[match] = verdict
