"""Finding the audio files that rows name, with their hashes and the annotations beside them."""
# ruff: noqa: PTH116, PTH118, PTH208

import hashlib
import os
import stat
import time
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError
from afdb.ingest.segments import ANNOTATION_SUFFIXES, read_annotations
from afdb.ingest.sources import Listing
from afdb.store.files import sha256
from afdb.store.manifest import STAGING
from afdb.workers import parallel_map

# A file that changed this recently may change again within its clock's tick.
_SETTLED_NS = 2 * 10**9


def stamp_of(path: str) -> str:
    """Stands for a file as it is now, without reading it. Copying or restoring a file changes it too."""
    return _stamp(path, os.stat(path))


def _stamp(path: str, about: os.stat_result) -> str:
    facts = (path, about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino)
    return hashlib.blake2b(repr(facts).encode(), digest_size=16).hexdigest()


class SourceFiles:
    """Remembers the hashes of files that it has seen, so that a rerun reads none of them.

    Paths are strings, since making 50,000 `Path`s takes longer than looking at the files.
    """

    def __init__(self, root: Path) -> None:
        self._memory = root / STAGING / "seen.parquet"
        self._remembered: dict[str, str] = {}
        with suppress(OSError, pl.exceptions.PolarsError):  # Without it, a rerun is only slower.
            self._remembered = dict(pl.read_parquet(self._memory.read_bytes()).iter_rows())
        self._learnt: dict[str, str] = {}
        self._annotations: dict[tuple[str, ...], pl.DataFrame] = {}
        self._folder = cache(_folder_contents)
        self.stamps: dict[str, str] = {}
        self.hashes: dict[str, str] = {}
        self.faults: dict[str, str] = {}
        self._settled: set[str] = set()

    def locate(self, listing: Listing) -> list[str | None]:
        """Each row's path. Sheets made on Windows have backslashes, and macOS spells accents its own way."""
        if listing.paths is not None:
            return list(listing.paths)
        paths: list[str | None] = []
        for cell in listing.form.text("file"):
            if cell is None:
                paths.append(None)
                continue
            folder, name = os.path.split(os.path.join(listing.folder, cell.replace("\\", "/")))
            paths.append(os.path.join(folder, self._folder(folder)[0].get(name, name)))
        return paths

    def look_at(self, paths: Iterable[str]) -> None:
        """Put each path in `hashes` or in `faults`."""
        unread = []
        for path in paths:
            if path in self.hashes or path in self.faults or (stamp := self._look_at(path)) is None:
                continue
            if stamp in self._remembered:
                self.hashes[path] = self._remembered[stamp]
            else:
                unread.append(path)
        for _ in parallel_map(self._hash, list(dict.fromkeys(unread)), description="Reading"):
            pass

    def _look_at(self, path: str) -> str | None:
        try:
            about = os.stat(path)
        except (OSError, ValueError) as error:
            self.faults[path] = (
                "no such file" if isinstance(error, FileNotFoundError | ValueError) else str(error.strerror)
            )
            return None
        if not stat.S_ISREG(about.st_mode):
            self.faults[path] = "not a file"
            return None
        self.stamps[path] = _stamp(path, about)
        if max(about.st_mtime_ns, about.st_ctime_ns) < time.time_ns() - _SETTLED_NS:
            self._settled.add(path)
        return self.stamps[path]

    def _hash(self, path: str) -> None:
        try:
            self.hashes[path] = sha256(Path(path))
        except OSError as error:
            self.faults[path] = str(error.strerror)

    def annotation_files(self, audio: str) -> tuple[str, ...]:
        folder, name = os.path.split(audio)
        return self._folder(folder)[1].get(name.rpartition(".")[0], ())

    def annotations(self, files: tuple[str, ...]) -> pl.DataFrame:
        if files not in self._annotations:
            try:
                self._annotations[files] = read_annotations(*map(Path, files))
            except OSError as error:
                raise AfdbError(f"{error.filename}: {error.strerror}") from error
        return self._annotations[files]

    def already_read(self, files: tuple[str, ...], recording_id: str) -> bool:
        """Whether an earlier ingest took these annotation files, as they are now, for this recording."""
        stamps = " ".join(str(self._look_at(file)) for file in files)
        key = hashlib.blake2b(f"{stamps} {recording_id}".encode(), digest_size=16).hexdigest()
        if self._settled.issuperset(files):
            self._learnt[key] = ""
        return key in self._remembered

    def remember(self, paths: Iterable[str]) -> None:
        """The caller holds the corpus's lock, and has committed these files."""
        learnt = {
            self.stamps[path]: self.hashes[path] for path in paths if path in self._settled
        } | self._learnt
        if learnt.keys() - self._remembered.keys():
            known = self._remembered | learnt
            draft = self._memory.with_suffix(".draft")
            with suppress(OSError, pl.exceptions.PolarsError), draft.open("wb") as file:
                pl.DataFrame({"stamp": list(known), "hash": list(known.values())}).write_parquet(file)
                file.close()
                draft.replace(self._memory)


def _folder_contents(folder: str) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
    """The real names of files whose accents are stored apart, and the annotation files by stem."""
    try:
        names = sorted(os.listdir(folder or "."))
    except (OSError, ValueError):
        return {}, {}
    spellings = {unicodedata.normalize("NFC", name): name for name in names if not name.isascii()}
    annotations: dict[str, tuple[str, ...]] = {}
    for suffix in ANNOTATION_SUFFIXES:
        for name in [name for name in names if name.lower().endswith(suffix)]:
            stem = name.rpartition(".")[0]
            annotations[stem] = (*annotations.get(stem, ()), os.path.join(folder, name))
    return spellings, annotations
