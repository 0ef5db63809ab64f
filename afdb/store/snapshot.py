"""Reading one state of the corpus through DuckDB."""

import glob
import pkgutil
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from afdb.errors import AfdbError
from afdb.store import schema
from afdb.store.manifest import TABLES, DataFile, Manifest
from afdb.store.sql import identifier, literal, words_in

# Views over the stored tables.
DERIVED = {
    "cohort": """SELECT * FROM recordings
        LEFT JOIN speakers USING (speaker_id) LEFT JOIN tumours USING (speaker_id)""",
}
# Views whose rule a later layer owns.
_DEFINED_IN = {"tiers": "afdb.recordings.tiers:TIERS_VIEW"}

_CATALOGUE_WORDS = {"show", "information_schema", "duckdb_columns", "duckdb_views"}

_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|VARIANT|UHUGEINT)\b")

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
    # A spill would leave patient data outside the corpus.
    "temp_directory": "",
}

Parameters = Sequence[Any] | Mapping[str, Any] | None


class UnreadableFileError(AfdbError):
    """A file of the snapshot is missing or damaged."""


class Snapshot:
    """An unchanging view of the corpus. Threads may share one."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root = root
        self.manifest = manifest
        self.tables_read: set[str] = set()
        self._defined: set[str] = set()
        self._defining = threading.RLock()

    @property
    def number(self) -> int:
        return self.manifest.snapshot

    def row_count(self, table: str) -> int:
        return sum(file.rows for file in self.manifest.tables.get(table, []))

    def table(self, name: str) -> pl.DataFrame:
        """A whole table or view, such as `speakers` or `run_3.summary`."""
        return self.sql(f"FROM {_qualified(name)}")

    def sql(self, query: str, parameters: Parameters = None, **frames: pl.DataFrame) -> pl.DataFrame:
        """The result of a query, which also sees the frames given by keyword as tables.

        A user's SQL goes through `checked_select` or `checked_condition` first.
        """
        with self.relation(query, parameters, **frames) as relation:
            if len(set(relation.columns)) < len(relation.columns):
                relation = relation.project("*")  # Numbers the repeated names.
            if as_text := [
                f"{identifier(name)}::VARCHAR AS {identifier(name)}"
                for name, kind in zip(relation.columns, relation.types, strict=True)
                if _NOT_IN_POLARS.search(str(kind))
            ]:
                relation = relation.project(f"* REPLACE ({', '.join(as_text)})")
            try:
                rows = pl.DataFrame(relation)
            except pl.exceptions.PolarsError as error:  # How DuckDB's errors arrive in mid-stream.
                raise duckdb.Error(str(error).removeprefix("got external error: ")) from error
        return rows.with_columns(_plain_numbers(column) for column in rows if column.dtype.is_decimal())

    @contextmanager
    def relation(
        self, query: str, parameters: Parameters = None, **frames: pl.DataFrame
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """A query as a DuckDB relation, for results that are read in batches."""
        try:
            with self._defining:
                self._define_tables_in(query)
                cursor = self._connection.cursor()
            with cursor:
                for name, frame in frames.items():
                    cursor.register(name, frame.to_arrow())
                yield cursor.sql(query, params=parameters)
        except duckdb.Error as error:
            raise self._explained(error) from error

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(config=_SETTINGS)
        folder = (self.root / TABLES).as_posix()
        connection.execute(f"""
            SET allowed_directories = [{literal(folder)}, {literal(glob.escape(folder))}];
            SET enable_external_access = false;
            SET enable_progress_bar = false;
            SET GLOBAL parquet_metadata_cache = true;
            SET lock_configuration = true""")
        return connection

    @cached_property
    def _stored_names(self) -> dict[str, str]:
        """Each name that SQL can use for a stored table, and the table that it means."""
        names = {name: name for name in (*schema.table_names(), *self.manifest.tables)}
        for alias, target in self.manifest.aliases.items():
            for name in self.manifest.tables:
                if name.startswith(f"{target}."):
                    names[alias + name.removeprefix(target)] = name
        return names

    def _define_tables_in(self, query: str) -> None:
        """Define only the views that a query may name, since each costs a look at its files."""
        words = words_in(query)
        everything = bool(words & _CATALOGUE_WORDS)
        for name, table in self._stored_names.items():
            if everything or words.issuperset(name.split(".")):
                self.tables_read.add(table)
                if name not in self._defined:
                    self._define_stored(name, self.manifest.tables.get(table, []))
        for name in (*DERIVED, *_DEFINED_IN):
            if (everything or name in words) and name not in self._defined:
                definition = DERIVED.get(name) or pkgutil.resolve_name(_DEFINED_IN[name])
                self._define_tables_in(definition)
                self._define(name, definition)

    def _define_stored(self, name: str, files: list[DataFile]) -> None:
        if files:
            self._define(name, f"FROM {self.scan(files)}")
        else:
            self._connection.execute(schema.ddl(name))
            self._defined.add(name)

    def _define(self, name: str, definition: str) -> None:
        if "." in name:
            self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(name.partition('.')[0])}")
        self._connection.execute(f"CREATE VIEW {_qualified(name)} AS {definition}")
        self._defined.add(name)

    def scan(self, files: Sequence[DataFile]) -> str:
        """The SQL that reads some of a table's files."""
        # DuckDB reads each path as a glob, and a parent folder named `a=b` as a column.
        paths = ", ".join(literal(glob.escape((self.root / file.path).as_posix())) for file in files)
        return f"read_parquet([{paths}], hive_partitioning = false)"

    def _explained(self, error: duckdb.Error) -> AfdbError:
        if not isinstance(error, duckdb.BinderException | duckdb.CatalogException | duckdb.ParserException):
            from afdb.store.integrity import file_faults

            for fault in file_faults(self, sorted(self.tables_read)):
                return UnreadableFileError(f"{self.root}: {fault}. `afdb check` lists all damage.")
        # The quoted line is mostly afdb's own SQL, which would only confuse.
        message = str(error).partition("\n\nLINE ")[0].strip()
        if "Referenced column" in message:
            message += "\nText goes in single quotes, as in role = 'patient'."
        return AfdbError(f"In the SQL: {message}")


def _qualified(name: str) -> str:
    return ".".join(identifier(part) for part in name.split("."))


def _plain_numbers(column: pl.Series) -> pl.Series:
    """DuckDB sums integers as 128-bit decimals, which NumPy and JSON cannot take."""
    whole = column.cast(pl.Int64, strict=False)
    fits = column.dtype == pl.Decimal(38, 0) and whole.null_count() == column.null_count()
    return whole if fits else column.cast(pl.Float64)
