"""The manifest: which files make up the corpus at one moment."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from afdb.errors import AfdbError
from afdb.store.files import known_sha256, replace_text, sha256

FORMAT = 2

MANIFEST = "manifest.json"
LOCK = "writer.lock"
TABLES = "tables"
SNAPSHOTS = "snapshots"
STAGING = "staging"
AUDIO = "audio"
ESTIMATORS = "estimators"
# File managers leave these in any folder.
LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})
# Reading a table of this many bytes for its checksums takes a few hundredths of a second.
_SMALL_TABLE = 32 * 2**20


class UnreadableFileError(AfdbError):
    """A file that a manifest names is missing or damaged."""


@dataclass(frozen=True)
class DataFile:
    """An immutable Parquet file. Its path is relative to the corpus.

    `modified_ns` is its time of modification when it last had this checksum, if that is known.
    """

    path: str
    rows: int
    size: int
    sha256: str
    modified_ns: int | None = None


@dataclass
class Manifest:
    format: int = FORMAT
    snapshot: int = 0
    # Result tables are named `run_3.summary`.
    tables: dict[str, list[DataFile]] = field(default_factory=dict)
    # The snapshot in which each table's rows last changed. Compaction leaves it alone.
    revisions: dict[str, int] = field(default_factory=dict)
    # Other names for result schemas: `deviation` stands for its latest run, such as `run_3`.
    aliases: dict[str, str] = field(default_factory=dict)
    # Files that no table names, such as the estimator's weights.
    attachments: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    kept_snapshots: list[int] = field(default_factory=list)
    # Set from an erasure's commit until the erased files are gone, so that any writer can finish it.
    purging: bool = False

    def write(self, path: Path) -> None:
        replace_text(path, json.dumps(asdict(self), indent=1))

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        if not path.exists():
            raise UnreadableFileError(f"{path} is missing")
        return cls.parse(path.read_bytes(), path)

    @classmethod
    def parse(cls, content: bytes, path: Path) -> "Manifest":
        try:
            fields = json.loads(content)
            if (version := fields["format"]) > FORMAT:
                raise AfdbError(
                    f"{path}: the corpus has format {version}, and this afdb reads up to format {FORMAT}. "
                    "Upgrade afdb."
                )
            tables = {
                name: [DataFile(**file) for file in files] for name, files in fields.pop("tables").items()
            }
            return cls(tables=tables, **fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise AfdbError(f"{path}: damaged, or not an afdb manifest ({error})") from error


def snapshot_path(root: Path, number: int) -> Path:
    return root / SNAPSHOTS / f"{number}.json"


def file_faults(root: Path, manifest: Manifest, tables: Iterable[str], *, read: bool = True) -> Iterator[str]:
    """Compare tables' files with the manifest: by size and, with `read`, by checksum."""
    for table in tables:
        for file in manifest.tables.get(table, []):
            path = root / file.path
            try:
                if path.stat().st_size != file.size or (read and sha256(path) != file.sha256):
                    yield f"{file.path} is damaged: it differs from the file that was committed"
            except FileNotFoundError:
                yield f"{file.path} is missing"


def is_intact(root: Path, files: list[DataFile]) -> bool:
    """A quick test of a table, for every query.

    It compares checksums, once a process, except of a large table's files that nothing has written to.
    """
    is_large = _is_large(files)
    for file in files:
        path = root / file.path
        try:
            now = path.stat()
            is_untouched = is_large and (now.st_size, now.st_mtime_ns) == (file.size, file.modified_ns)
            if not is_untouched and known_sha256(path) != file.sha256:
                return False
        except FileNotFoundError:
            return False
    return True


def restamped(root: Path, files: list[DataFile]) -> list[DataFile]:
    """A table's files with today's times, which copying changes, so that `is_intact` is quick again."""
    if not _is_large(files) or not is_intact(root, files):
        return files
    return [replace(file, modified_ns=(root / file.path).stat().st_mtime_ns) for file in files]


def _is_large(files: list[DataFile]) -> bool:
    return sum(file.size for file in files) > _SMALL_TABLE
