"""Looking after a corpus as a whole: what it holds, whether it is damaged, and merging its small files."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from afdb.store import registry, schema
from afdb.store.files import sha256
from afdb.store.manifest import Manifest, file_faults, restamped, snapshot_path
from afdb.store.parquet import FILE_ROWS
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier
from afdb.store.store import Store
from afdb.store.sweep import attached_files, sweep

# Larger files gain nothing from merging. A table of wide rows is large long before it is long.
_SMALL_FILE_ROWS = FILE_ROWS // 2
_SMALL_FILE_BYTES = 64 * 2**20

_CONTENTS = """
    SELECT
        (SELECT count(*) FROM speakers) AS speakers,
        (SELECT count(*) FROM speakers WHERE role = 'patient') AS patients,
        (SELECT count(*) FROM speakers WHERE role = 'control') AS controls,
        count(*) AS recordings,
        count(DISTINCT text_id) AS texts,
        round(coalesce(sum(duration_s), 0) / 3600, 3) AS hours,
        round(coalesce(sum(speech_s), 0) / 3600, 3) AS speech_hours,
        min(estimator) AS estimator
    FROM recordings"""


def overview(snapshot: Snapshot) -> pl.DataFrame:
    """Rows of `item` and `value`."""
    files = [file for files in snapshot.manifest.tables.values() for file in files]
    items = {
        **snapshot.sql(_CONTENTS).row(0, named=True),
        **{table: snapshot.row_count(table) for table in ("frames", "segments", "ratings", "runs")},
        "table_files": len(files),
        "table_megabytes": round(sum(file.size for file in files) / 1e6, 2),
        "snapshot": snapshot.number,
        "format": snapshot.manifest.format,
    }
    values = [None if value is None else str(value) for value in items.values()]
    return pl.DataFrame({"item": list(items), "value": values})


@dataclass(frozen=True)
class Compaction:
    files_before: int
    files_after: int
    bytes_deleted: int


def compact(store: Store) -> Compaction:
    """Merge each table's small files, then delete the files that nothing refers to."""
    with store.locked():
        freed = sweep(store.root)  # On a full disk, this makes the room to merge.
    with store.commit() as commit:
        tables = commit.manifest.tables
        before = sum(map(len, tables.values()))
        for table, files in tables.items():
            small = [file for file in files if file.rows < _SMALL_FILE_ROWS and file.size < _SMALL_FILE_BYTES]
            if len(small) > 1:
                large = [file for file in files if file not in small]
                tables[table] = [*large, *commit.write(table, commit.read(small))]
            tables[table] = restamped(store.root, tables[table])
    with store.locked():
        return Compaction(before, sum(map(len, tables.values())), freed + sweep(store.root))


def check(store: Store) -> list[str]:
    """Files that differ from the manifests, and rows that contradict each other."""
    while True:
        number = store.snapshot().number
        found = store.read(lambda snapshot: _faults(snapshot.stored))
        # A compaction that ran meanwhile makes files look missing.
        if not found or store.snapshot().number == number:
            return found


def _faults(current: Snapshot) -> list[str]:
    found = list(file_faults(current.root, current.manifest, current.manifest.tables))
    if found:
        return found  # Rows cannot be compared while their files are unreadable.
    found += [*_attachment_faults(current), *_row_faults(current)]
    seen = {file for files in current.manifest.tables.values() for file in files}
    for number in current.manifest.kept_snapshots:
        kept = Manifest.read(snapshot_path(current.root, number))
        for name, files in kept.tables.items():
            kept.tables[name] = [file for file in files if file not in seen]
            seen.update(files)
        found += [f"{fault} (snapshot {number})" for fault in file_faults(current.root, kept, kept.tables)]
    return found


def _attachment_faults(snapshot: Snapshot) -> Iterator[str]:
    """Attached files are named for the SHA-256 of their content."""
    for name in sorted(attached_files(snapshot)):
        path = snapshot.root / name
        if not path.exists():
            yield f"{name} is missing"
        elif sha256(path) != path.stem:
            yield f"{name} is damaged: it differs from the file that was committed"


def _row_faults(snapshot: Snapshot) -> Iterator[str]:
    for query, fault in _row_checks(snapshot):
        offenders = snapshot.sql(query).to_series()
        if len(offenders):
            yield f"{fault}: {offenders.min()!r}" + (f" and {len(offenders) - 1} more" * (len(offenders) > 1))


def _row_checks(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Queries that list offending ids, each with what is wrong with them."""
    yield (
        """SELECT recording_id FROM recordings LEFT JOIN (
            SELECT recording_id, count(*) AS n, sum(frame) AS total, max(frame) AS last
            FROM frames GROUP BY ALL
        ) USING (recording_id)
        WHERE n IS DISTINCT FROM frame_count OR last <> n - 1 OR total <> n * (n - 1) // 2""",
        "frames are missing or repeated in",
    )
    for name in (entry.name for entry in registry.tables()):
        if not snapshot.row_count(name):
            continue
        table = schema.table(name)
        for column, owner in registry.OWNERS.items():
            if column in table.types and name != owner:
                yield (
                    f"SELECT {column} FROM (SELECT DISTINCT {column} FROM {name} WHERE {column} IS NOT NULL) "
                    f"ANTI JOIN {owner} USING ({column})",
                    f"{name} has a {column} that is not in {owner}",
                )
        # Keys of the tables with a row a frame would not fit in memory; frames has its own check.
        if table.key and not {"frame", "reference_frame"} & set(table.key):
            key = ", ".join(map(identifier, table.key))
            yield f"SELECT {key} FROM {name} GROUP BY ALL HAVING count(*) > 1", f"{name} repeats a key"
