"""Verdicts on their way to the corpus, so that a key press never waits for a commit."""

import os
import threading
import time
from dataclasses import dataclass

from afdb.errors import AfdbError
from afdb.patterns.verdicts import Judged, Verdict, store_verdicts
from afdb.progress import log
from afdb.store.store import Store

_RETRY_S = 1.0
# A commit that takes longer than this is waiting for another writer.
_PATIENCE_S = 3.0


@dataclass(frozen=True)
class Saving:
    """`waiting` verdicts are not yet in the corpus. `problem` says why, if that may last."""

    waiting: int
    problem: str | None


class VerdictQueue:
    """One thread commits whatever has gathered. A verdict leaves the queue only once it is stored."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[Judged, Verdict | None] = {}
        self._changed = threading.Condition()
        self._closing = False
        self._failure: str | None = None
        self._committing_since: float | None = None
        self._thread = threading.Thread(target=self._work, name="afdb verdicts", daemon=True)
        self._thread.start()

    def put(self, verdicts: dict[Judged, Verdict | None]) -> None:
        with self._changed:
            self._waiting.update(verdicts)
            self._changed.notify()

    def waiting(self) -> dict[Judged, Verdict | None]:
        with self._changed:
            return dict(self._waiting)

    def status(self) -> Saving:
        count, since = len(self._waiting), self._committing_since
        if not os.access(self._store.root, os.W_OK):
            return Saving(count, "The corpus is read-only, so verdicts cannot be saved.")
        if since is not None and time.monotonic() - since > _PATIENCE_S:
            return Saving(count, "Another command is writing to the corpus. Verdicts are saved after it.")
        return Saving(count, self._failure)

    def close(self) -> None:
        """Make a last attempt, and raise if any verdict is left."""
        with self._changed:
            if self._closing:
                return
            self._closing = True
            self._changed.notify()
        if self._waiting:
            log.info("Saving the last verdicts. Another Ctrl+C would lose them.")
        self._thread.join()
        if self._waiting:
            raise AfdbError(f"{self._store.root}: {self._failure} Verdicts lost: {len(self._waiting)}.")

    def _work(self) -> None:
        last_attempt = False
        while not last_attempt:
            with self._changed:
                if self._failure and not self._closing:
                    self._changed.wait(_RETRY_S)
                self._changed.wait_for(lambda: self._waiting or self._closing)
                batch, last_attempt = dict(self._waiting), self._closing
            if batch:
                self._commit(batch)

    def _commit(self, batch: dict[Judged, Verdict | None]) -> None:
        self._committing_since = time.monotonic()
        try:
            store_verdicts(self._store, batch)
        except Exception as error:  # Whatever it is, the listener must hear of it.
            self._failure = f"Verdicts cannot be saved: {getattr(error, 'strerror', None) or error}."
            return
        finally:
            self._committing_since = None
        with self._changed:
            self._failure = None
            for match, verdict in batch.items():
                if self._waiting[match] == verdict:  # Else the listener has changed their mind since.
                    del self._waiting[match]
