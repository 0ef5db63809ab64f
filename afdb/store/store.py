"""A corpus folder: snapshots for readers, and one commit at a time for writers."""

import errno
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from afdb.errors import AfdbError, is_utf8
from afdb.progress import log
from afdb.store.commit import Commit
from afdb.store.files import draft_of
from afdb.store.manifest import (
    FORMAT,
    LITTER,
    LOCK,
    MANIFEST,
    STAGING,
    Manifest,
    UnreadableFileError,
    snapshot_path,
)
from afdb.store.migration import Upgrade, migrate
from afdb.store.snapshot import FreshnessCheck, Snapshot
from afdb.store.sweep import finish_purge

Answer = TypeVar("Answer")

# What a folder may hold and still count as empty.
_LEFTOVERS = {LOCK, draft_of(Path(MANIFEST)).name, *LITTER}


class NotComputedError(AfdbError):
    """A table lacks rows that `compute` can store. `Store.read` calls it, and then reads again."""

    def __init__(self, message: str, compute: Callable[["Store"], object]) -> None:
        super().__init__(message)
        self.compute = compute


class Store:
    """With `create`, an absent corpus reads as empty, and the first write makes its folder.

    The layers that own tables give the `checks` of their freshness, the `upgrades` of older formats, and
    the `upkeep` that adds to each commit what must change with it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        create: bool = False,
        checks: Mapping[str, FreshnessCheck] | None = None,
        upgrades: Callable[[], Sequence[Upgrade]] = list,
        upkeep: Callable[[Commit], None] = lambda _: None,
    ) -> None:
        self.root = Path(path).expanduser().resolve()
        if not is_utf8(str(self.root)):
            raise AfdbError(f"{str(self.root)!a}: the path is not valid UTF-8. Rename or move the folder.")
        self._create = create
        self._checks = checks
        self._upgrades = upgrades
        self._upkeep = upkeep
        self._latest: tuple[bytes, Snapshot] | None = None
        self.snapshot()

    def snapshot(self) -> Snapshot:
        """The current state as it is stored. `read` gives it under the rule of freshness."""
        return self._current().stored

    def _current(self) -> Snapshot:
        path = self.root / MANIFEST
        names = {entry.name for entry in self.root.iterdir()} if self.root.is_dir() else set()
        if MANIFEST not in names:
            if not self._create:
                raise AfdbError(f"{self.root}: no corpus here. `afdb ingest` makes one.")
            # Compaction deletes what the corpus does not know, so it never shares a folder.
            if names - _LEFTOVERS or self.root.is_file():
                raise AfdbError(f"{self.root}: not a corpus, and not empty. Name a new folder.")
            return Snapshot(self.root, Manifest())
        content = path.read_bytes()
        if self._latest is None or self._latest[0] != content:
            self._latest = content, self._opened(Manifest.parse(content, path), is_history=False)
        return self._latest[1]

    def kept_snapshot(self, number: int) -> Snapshot:
        """The earlier state that a run used."""
        return self._opened(Manifest.read(snapshot_path(self.root, number)), is_history=True)

    def _opened(self, manifest: Manifest, *, is_history: bool) -> Snapshot:
        if manifest.format == FORMAT:
            return Snapshot(self.root, manifest, {}, self._checks, is_history=is_history)
        migration = migrate(self.root, manifest, self._upgrades(), is_history=is_history)
        if migration.notes and not is_history:
            log.warning(
                "An earlier release stored %s. The next command that writes will keep these changes, and "
                "list them in the table upgrade_notes:\n  %s",
                self.root,
                "\n  ".join(migration.notes),
            )
        return Snapshot(self.root, migration.manifest, migration.unsaved, self._checks, is_history=is_history)

    def read(self, reader: Callable[[Snapshot], Answer]) -> Answer:
        """Call `reader` on the current state. Readers take no lock.

        It is called again after a writer took its files away, and after measures that it needs were computed.
        """
        while True:
            snapshot = self._current()
            try:
                return reader(snapshot)
            except (UnreadableFileError, NotComputedError) as error:
                if isinstance(error, NotComputedError):
                    self._compute(error)
                if self.snapshot().number == snapshot.number:
                    raise

    def _compute(self, missing: NotComputedError) -> None:
        if not os.access(self.root, os.W_OK):
            raise AfdbError(f"{missing} That needs a corpus that can be written, and {self.root} cannot.")
        missing.compute(self)

    def staging(self) -> Path:
        """The folder for finished work that is not yet committed. Readers never look there."""
        if not (self.root / MANIFEST).exists():
            with self.locked():
                pass
        with self._writing():
            (self.root / STAGING).mkdir(exist_ok=True)
        if not os.access(self.root / STAGING, os.W_OK):
            raise self._read_only(os.strerror(errno.EACCES))
        return self.root / STAGING

    @contextmanager
    def commit(self) -> Iterator[Commit]:
        """Publish all changes if the block ends normally, and none if it raises."""
        with self.locked():
            commit = Commit(self.snapshot())
            try:
                commit.save_migration()
                yield commit
                self._upkeep(commit)
                commit.publish()
            finally:
                commit.abandon()
            finish_purge(self.root)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its holder dies."""
        from filelock import FileLock, Timeout

        self.snapshot()
        with self._writing():
            self.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / LOCK)
            try:
                lock.acquire(timeout=2)
            except Timeout:
                log.info("Waiting for another command that is writing to %s", self.root)
                lock.acquire()
            try:
                if not (self.root / MANIFEST).exists():
                    Manifest().write(self.root / MANIFEST)
                finish_purge(self.root)
                yield
            finally:
                lock.release()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Turn the system's refusal to write in the corpus into an AfdbError."""
        try:
            yield
        except OSError as error:
            error.filename = error.filename or str(self.root)  # A full disk names no file.
            path = Path(str(error.filename))
            is_ours = path.is_relative_to(self.root) or path in self.root.parents
            if is_ours and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise self._read_only(f"{path.name}: {error.strerror}") from error
            raise

    def _read_only(self, cause: str) -> AfdbError:
        return AfdbError(f"{self.root}: the corpus cannot be written ({cause})")
