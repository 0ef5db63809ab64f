"""Merging small files, which slow every query."""

from dataclasses import dataclass

from afdb.store.parquet import FILE_ROWS
from afdb.store.store import Store
from afdb.store.sweep import sweep

# Larger files gain nothing from merging. A table of wide rows is large long before it is long.
_SMALL_FILE_ROWS = FILE_ROWS // 2
_SMALL_FILE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Compaction:
    files_before: int
    files_after: int
    bytes_deleted: int


def compact(store: Store) -> Compaction:
    """Merge each table's small files, then delete the files that nothing refers to."""
    with store.locked():
        freed = sweep(store)  # On a full disk, this makes the room to merge.
    with store.commit() as commit:
        tables = commit.manifest.tables
        before = sum(map(len, tables.values()))
        for table, files in tables.items():
            small = [file for file in files if file.rows < _SMALL_FILE_ROWS and file.size < _SMALL_FILE_BYTES]
            if len(small) > 1:
                large = [file for file in files if file not in small]
                tables[table] = [*large, *commit.write(table, commit.read(small))]
    with store.locked():
        return Compaction(before, sum(map(len, tables.values())), freed + sweep(store))
