"""Finding damage: files that differ from the manifest, and rows that contradict each other."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from afdb.store import schema
from afdb.store.files import sha256
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier

if TYPE_CHECKING:
    from afdb.store.store import Store

# A column of this name refers to that table's key, wherever it stands.
_OWNERS = {"speaker_id": "speakers", "recording_id": "recordings"}


def faults(store: "Store", current: Snapshot) -> list[str]:
    """Everything that is wrong with the current state and the kept ones."""
    found = list(file_faults(current, current.manifest.tables))
    if found:
        return found  # Rows cannot be compared while their files are unreadable.
    found += [*_attachment_faults(current), *_row_faults(current)]
    seen = {file for files in current.manifest.tables.values() for file in files}
    for number in current.manifest.kept_snapshots:
        kept = store.kept_snapshot(number)
        for name, files in kept.manifest.tables.items():
            kept.manifest.tables[name] = [file for file in files if file not in seen]
            seen.update(files)
        found += [f"{fault} (snapshot {number})" for fault in file_faults(kept, kept.manifest.tables)]
    return found


def file_faults(snapshot: Snapshot, tables: Iterable[str], *, read: bool = True) -> Iterator[str]:
    """Compare tables' files with the manifest: by size and, with `read`, by checksum."""
    for table in tables:
        for file in snapshot.manifest.tables.get(table, []):
            path = snapshot.root / file.path
            try:
                if path.stat().st_size != file.size or (read and sha256(path) != file.sha256):
                    yield f"{file.path} is damaged: it differs from the file that was committed"
            except FileNotFoundError:
                yield f"{file.path} is missing"


def attached_files(snapshot: Snapshot) -> list[str]:
    """The audio and weights that a snapshot refers to."""
    audio = snapshot.sql("SELECT DISTINCT audio_file FROM recordings WHERE audio_file IS NOT NULL")
    return [*audio["audio_file"], *snapshot.manifest.attachments.values()]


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
    for name in schema.table_names():
        if not snapshot.row_count(name):
            continue
        table = schema.table(name)
        for column, owner in _OWNERS.items():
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
