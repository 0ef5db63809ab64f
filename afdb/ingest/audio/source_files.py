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

from afdb.ingest.tables.segments import ANNOTATION_SUFFIXES, read_annotations
from afdb.store.files import sha256
from afdb.store.manifest import STAGING
from afdb.workers import parallel_map

# A file that changed this recently may change again within its clock's tick.
_SETTLED_NS = 2 * 10**9


def stamp_of(path: str) -> str:
    """Stands for a file as it is now, without reading it. Copying or restoring a file changes it too."""
    return _stamp(path, os.stat(path))


def shown(path: str) -> str:
    """A name that is not UTF-8 can be opened, but cannot stand in a table."""
    return path.encode(errors="replace").decode()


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
        self._annotations: dict[tuple[str, ...], pl.DataFrame] = {}
        self._folder = cache(_folder_contents)
        self.stamps: dict[str, str] = {}
        self.hashes: dict[str, str] = {}
        self.faults: dict[str, str] = {}
        self._settled: set[str] = set()

    def locate(self, start: Path, cell: str) -> str:
        """A sheet made on Windows has backslashes, and macOS spells accents its own way."""
        folder, name = os.path.split(os.path.join(start, cell.replace("\\", "/")))
        return os.path.join(folder, self._folder(folder)[0].get(name, name))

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

    def annotations(self, files: tuple[str, ...], start_s: float | None, end_s: float | None) -> pl.DataFrame:
        """The segments whose middle lies in a part of the audio, timed from the start of that part."""
        if files not in self._annotations:
            self._annotations[files] = read_annotations(*map(Path, files))
        tiers = self._annotations[files]
        if start_s is None and end_s is None:
            return tiers
        start_s, end_s = start_s or 0, end_s or float("inf")
        inside = ((pl.col("start_s") + pl.col("end_s")) / 2).is_between(start_s, end_s)
        return tiers.filter(inside).with_columns(pl.col("start_s", "end_s").clip(start_s, end_s) - start_s)

    def remember(self, audio: Iterable[str]) -> None:
        """The caller holds the corpus's lock, and is committing these files."""
        paths = {path for each in audio for path in (each, *self.annotation_files(each))}
        learnt = {self.stamps[path]: self.hashes[path] for path in paths & self._settled}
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
