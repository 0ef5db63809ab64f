"""The manifest: which files make up the corpus at one moment."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from afdb.errors import AfdbError
from afdb.store.files import replace_text, sha256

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


class UnreadableFileError(AfdbError):
    """A file that a manifest names is missing or damaged."""


@dataclass(frozen=True)
class DataFile:
    """An immutable Parquet file. Its path is relative to the corpus."""

    path: str
    rows: int
    size: int
    sha256: str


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
