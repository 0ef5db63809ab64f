"""A corpus folder: snapshots for readers, and one commit at a time for writers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from afdb.errors import AfdbError
from afdb.progress import log
from afdb.store.files import draft_of
from afdb.store.manifest import LITTER, LOCK, MANIFEST, STAGING, Manifest, snapshot_path
from afdb.store.snapshot import Snapshot, UnreadableFileError

if TYPE_CHECKING:
    from afdb.store.commit import Commit

Answer = TypeVar("Answer")

# What a folder may hold and still count as empty.
_LEFTOVERS = {LOCK, draft_of(Path(MANIFEST)).name, *LITTER}


class Store:
    """With `create`, an absent corpus reads as empty, and the first write makes its folder."""

    def __init__(self, path: str | PathLike[str], *, create: bool = False) -> None:
        self.root = Path(path).expanduser().resolve()
        self._create = create
        self._latest: tuple[bytes, Snapshot] | None = None
        self.snapshot()

    def snapshot(self) -> Snapshot:
        """The current state. Readers take no lock."""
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
            self._latest = content, Snapshot(self.root, Manifest.parse(content, path))
        return self._latest[1]

    def kept_snapshot(self, number: int) -> Snapshot:
        """The earlier state that a run used."""
        path = snapshot_path(self.root, number)
        if not path.exists():
            raise UnreadableFileError(f"{path}: the snapshot is missing")
        return Snapshot(self.root, Manifest.parse(path.read_bytes(), path))

    def read(self, reader: Callable[[Snapshot], Answer]) -> Answer:
        """Call `reader` on the current state, and again if a writer took its files away meanwhile."""
        while True:
            snapshot = self.snapshot()
            try:
                return reader(snapshot)
            except UnreadableFileError:
                if self.snapshot().number == snapshot.number:
                    raise

    def staging(self) -> Path:
        """The folder for finished work that is not yet committed. Readers never look there."""
        if not (self.root / MANIFEST).exists():
            with self.locked():
                pass
        (self.root / STAGING).mkdir(exist_ok=True)
        return self.root / STAGING

    @contextmanager
    def commit(self) -> Iterator["Commit"]:
        """Publish all changes if the block ends normally, and none if it raises."""
        from afdb.store.commit import Commit

        with self.locked():
            commit = Commit(self.snapshot())
            try:
                yield commit
                commit.publish()
            finally:
                commit.abandon()
            self._finish_purge()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its holder dies."""
        from filelock import FileLock, Timeout

        self.snapshot()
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
            self._finish_purge()
            yield
        except OSError as error:
            error.filename = error.filename or str(self.root)  # A full disk names no file.
            raise
        finally:
            lock.release()

    def _finish_purge(self) -> None:
        if self.snapshot().manifest.purging:
            from afdb.store.sweep import purge

            purge(self)
