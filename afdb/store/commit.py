"""One atomic change to a corpus: new files first, then the manifest that names them."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from itertools import chain
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError
from afdb.store import registry, schema
from afdb.store.files import sha256, sync, sync_folder
from afdb.store.manifest import FORMAT, MANIFEST, TABLES, DataFile, file_faults, snapshot_path
from afdb.store.parquet import by_file, columns_of, holds_any, read_batches, write_batches
from afdb.store.snapshot import Snapshot

Rows = pl.DataFrame | Iterable[pl.DataFrame]

_MOST_SMALL_FILES = 16


class Commit:
    """Changes that readers see all at once or not at all. `Store.commit` makes one.

    `base` is the corpus as it stood when the lock was taken: validate against that. Its tables are as
    stored, without the rule of freshness. If it has an older format, the commit stores its migration too.
    """

    def __init__(self, base: Snapshot) -> None:
        self.base = base.stored
        self.root = base.root
        self.manifest = deepcopy(base.manifest)
        self._created: list[Path] = []

    def save_migration(self) -> None:
        """Write the tables that a migration holds in memory. It has set their revisions already."""
        for table, rows in self.base.unsaved.items():
            self.manifest.tables[table] = self.write(table, [rows])
        self.manifest.format = FORMAT

    def pending(self) -> Snapshot:
        """The corpus with the changes so far."""
        return Snapshot(self.root, deepcopy(self.manifest))

    def changes_any(self, *tables: str) -> bool:
        return any(self.manifest.revisions.get(table, 0) > self.base.number for table in tables)

    def append(self, table: str, rows: Rows) -> None:
        """Add rows: one frame, or many that are written as they come. The caller keeps keys unique."""
        batches = (schema.conform(table, batch) for batch in _batches(rows) if batch.height)
        if (first := next(batches, None)) is None:
            return
        files = self.manifest.tables.get(table, [])
        if files and columns_of(self.root / files[0].path) != first.schema:
            # DuckDB takes the first file's columns for all, so a sheet's new columns need a rewrite.
            self.replace(table, pl.concat([*self.read(files), first, *batches], how="diagonal_relaxed"))
        else:
            self._set_files(table, [*files, *self.write(table, chain([first], batches))])

    def append_few(self, table: str, rows: pl.DataFrame) -> None:
        """`append` for a table that grows by a key press at a time. Each file slows the queries."""
        files = self.manifest.tables.get(table, [])
        if rows.height and len(files) >= _MOST_SMALL_FILES:
            self.replace(table, self.read(files))
        self.append(table, rows)

    def replace(self, table: str, rows: Rows) -> None:
        self._set_files(table, [])
        self.append(table, rows)

    def delete(self, table: str, keys: pl.DataFrame) -> None:
        """Remove the rows that equal a row of `keys` in its columns. Other files stay as they are."""
        files = self.manifest.tables.get(table, [])
        hit = [file for file in files if keys.height and holds_any(self.root / file.path, keys)]
        if hit:
            rest = (batch.join(keys, keys.columns, "anti", maintain_order="left") for batch in self.read(hit))
            self._set_files(table, [*(file for file in files if file not in hit), *self.write(table, rest)])

    def delete_everywhere(self, column: str, ids: Iterable[str]) -> None:
        """Remove ids from every table that has the column."""
        keys = schema.id_table(column, ids)
        for table in registry.tables():
            if column in table.columns:
                self.delete(table.name, keys)

    def drop_made_from(self, recording_ids: Iterable[str], *changes: registry.Change) -> None:
        """Remove what no longer holds after these changes to recordings, as the registry has it."""
        keys = schema.id_table("recording_id", recording_ids)
        for table in registry.tables() if keys.height else ():
            if not any(map(table.goes_with, changes)):
                if table.aligned_rows and {"scores", "text"}.intersection(changes):
                    column, value = table.aligned_rows
                    self.delete(table.name, keys.with_columns(pl.lit(value).alias(column)))
            elif "estimator" in changes:
                self.replace(table.name, [])
            else:
                for summary in table.summed_in if self.base.row_count(table.name) else ():
                    gone = self.base.table(table.name).join(keys, "recording_id")
                    self.delete(summary, gone.select(schema.table(summary).key).unique())
                self.delete(table.name, keys)

    def put_result(self, table: str, rows: pl.DataFrame) -> None:
        """Store a table such as `run_3.summary`, which has columns of its own and may be empty."""
        rows = rows.cast({pl.Null: pl.String})
        self._set_files(table, self.write(table.partition(".")[0], [rows], keep_empty=True))

    def drop_results(self, run_id: int) -> None:
        for table in self.pending().results_of(run_id).values():
            del self.manifest.tables[table], self.manifest.revisions[table]
        # An alias never falls back on an older run, which SQL would take for the latest.
        aliases = self.manifest.aliases.items()
        self.manifest.aliases = {name: run for name, run in aliases if run != registry.result_schema(run_id)}

    def add_file(self, source: Path, name: str, *, link: bool = False) -> None:
        """Copy a file to a name in `audio/` or `estimators/` that stands for its content.

        `link` shares a staged file's bytes, and leaves it staged in case the commit fails.
        """
        target = self.root / name
        if target.exists():
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        self._created.append(target)
        if link:
            sync(source)
            with suppress(OSError):  # USB sticks and some network drives have no links.
                target.hardlink_to(source)
                return
        draft = target.with_name(uuid.uuid4().hex)
        self._created.append(draft)
        shutil.copyfile(source, draft)
        sync(draft)
        draft.replace(target)

    def keep(self, snapshot: Snapshot) -> None:
        """Keep an earlier state readable, whatever is added or compacted later."""
        if snapshot.number in self.manifest.kept_snapshots:
            return
        if any(file_faults(self.root, snapshot.manifest, snapshot.manifest.tables, read=False)):
            raise AfdbError(f"{self.root}: files were compacted or erased during the run. Run it again.")
        path = snapshot_path(self.root, snapshot.number)
        path.parent.mkdir(exist_ok=True)
        kept = Commit(snapshot)
        kept.save_migration()
        kept.write_manifest(path)
        self.manifest.kept_snapshots.append(snapshot.number)

    def read(self, files: Iterable[DataFile]) -> Iterator[pl.DataFrame]:
        for file in files:
            # Rewriting a damaged file would give it a good checksum.
            if not (self.root / file.path).exists() or sha256(self.root / file.path) != file.sha256:
                raise AfdbError(f"{self.root}: {file.path} is missing or damaged. Run `afdb check`.")
            yield from read_batches(self.root / file.path)

    def write(
        self, folder: str, batches: Iterable[pl.DataFrame], *, keep_empty: bool = False
    ) -> list[DataFile]:
        """New files, or none if there are no rows."""
        files = (self._write_file(folder, own, keep_empty) for own in by_file(batches))
        return [file for file in files if file]

    def _write_file(self, folder: str, batches: Iterable[pl.DataFrame], keep_empty: bool) -> DataFile | None:
        name = f"{TABLES}/{folder}/{uuid.uuid4().hex}.parquet"
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self._created.append(path)
        rows = write_batches(path, batches)
        if not rows and not keep_empty:
            path.unlink(missing_ok=True)
            return None
        sync(path)
        return DataFile(name, rows, path.stat().st_size, sha256(path), path.stat().st_mtime_ns)

    def publish(self) -> None:
        if self.manifest == self.base.manifest:
            return
        self.manifest.snapshot += 1
        self.write_manifest(self.root / MANIFEST)

    def write_manifest(self, path: Path) -> None:
        for folder in {folder for file in self._created for folder in (file.parent, file.parent.parent)}:
            sync_folder(folder)
        # From here on the manifest may name the new files, so they must stay.
        self._created.clear()
        self.manifest.write(path)

    def abandon(self) -> None:
        for path in self._created:
            path.unlink(missing_ok=True)

    def _set_files(self, table: str, files: list[DataFile]) -> None:
        if files != self.manifest.tables.get(table, []):
            self.manifest.tables[table] = files
            self.manifest.revisions[table] = self.base.number + 1


@contextmanager
def rewriting(kept: Snapshot) -> Iterator[Commit]:
    """Change a state that a run keeps, as only an erasure may. The caller holds the lock."""
    commit = Commit(kept)
    try:
        commit.save_migration()
        yield commit
        if commit.manifest != kept.manifest:
            commit.write_manifest(snapshot_path(kept.root, kept.number))
    finally:
        commit.abandon()


def _batches(rows: Rows) -> Iterable[pl.DataFrame]:
    return [rows] if isinstance(rows, pl.DataFrame) else rows
