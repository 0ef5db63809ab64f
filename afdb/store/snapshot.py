"""Reading one state of the corpus through DuckDB, under the one rule of freshness.

SQL that names a derived table gets it whole and current, or an error that names the command to run; and SQL
that names the results of a stale run says so. `Store.read` computes missing measures, and then reads again.
"""

import glob
import pkgutil
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from afdb.errors import AfdbError, some
from afdb.progress import log
from afdb.store import registry
from afdb.store.manifest import TABLES, DataFile, Manifest, UnreadableFileError, file_faults, is_intact
from afdb.store.schema import conform, id_table
from afdb.store.sql import identifier, literal, qualified, tables_read_by, words_in

_CATALOGUE_WORDS = {"show", "information_schema", "duckdb_columns", "duckdb_views"}

_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|VARIANT|UHUGEINT)\b")

_WRONG_TYPE = re.compile("Cannot (compare|mix) values of type|Could not convert string")
_BESIDE_NUMBER = re.compile(r'(\w+)"?\s*([<>=!]+|\bin\s*\(|\bbetween\b)\s*(\d+(?:\.\d+)?)', re.IGNORECASE)
_NUMBER_FIRST = re.compile(r'\b(\d+(?:\.\d+)?)\s*([<>=!]+)\s*"?(\w+)')
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
    # A spill would leave patient data outside the corpus.
    "temp_directory": "",
}

STALE_RUN = (
    "Run {0} is stale: its inputs have changed since. `afdb rerun CORPUS {0} --current` runs it again."
)

Parameters = Sequence[Any] | Mapping[str, Any] | None


# Raises unless the tables are whole and current for the `recording_id`s given, or else for all.
FreshnessCheck = Callable[["Snapshot", list[registry.Entry], pl.DataFrame | None], None]


class Snapshot:
    """An unchanging view of the corpus. Threads may share one.

    `unsaved` holds the tables that a migration has changed and no commit has stored yet. `checks` has a
    check for each command that keeps tables fresh. `is_history` marks a state that a run keeps.
    """

    def __init__(
        self,
        root: Path,
        manifest: Manifest,
        unsaved: Mapping[str, pl.DataFrame] | None = None,
        checks: Mapping[str, FreshnessCheck] | None = None,
        *,
        is_history: bool = False,
    ) -> None:
        self.root = root
        self.manifest = manifest
        self.unsaved = dict(unsaved or {})
        self.is_history = is_history
        self.tables_read: set[str] = set()
        self._checks = checks
        self._about: pl.DataFrame | None = None
        self._fresh: set[str] = set()
        self._queried: dict[str, pl.DataFrame] = {}
        self._remembered: dict[str, pl.DataFrame] = {}
        self._database = _Database(root, manifest, self.unsaved)

    @property
    def number(self) -> int:
        return self.manifest.snapshot

    @property
    def stored(self) -> "Snapshot":
        """The same state without the rule of freshness, for code that makes a table or expects gaps in it."""
        view = copy(self)
        view._checks = None
        return view

    def about(self, recording_ids: Iterable[str]) -> "Snapshot":
        """The same state, for SQL that picks out these recordings: only their rows need to be fresh."""
        view = copy(self)
        view._about = id_table("recording_id", recording_ids).unique()
        view._fresh, view._queried = set(), {}
        return view

    def reopened(self) -> "Snapshot":
        """The same state with `tables_read` of its own: a run depends on those of its snapshot alone."""
        view = copy(self)
        view.tables_read, view._fresh, view._queried = set(), set(), {}
        return view

    def row_count(self, table: str) -> int:
        if table in self.unsaved:
            return self.unsaved[table].height
        return sum(file.rows for file in self.manifest.tables.get(table, []))

    def results_of(self, run_id: int) -> dict[str, str]:
        """The stored name of each of a run's tables, such as `run_3.summary` for `summary`."""
        return {
            name.partition(".")[2]: name for name in self.manifest.tables if registry.run_of(name) == run_id
        }

    def run_statuses(self) -> dict[int, str]:
        """Whether each run is `current`, `stale` or `erased`.

        Measures follow from the other inputs, so computing them changes no status.
        """
        sources = {entry.name for entry in registry.tables() if entry.made_by != "measure"}
        statuses = {}
        for run_id, number, inputs in self.sql("SELECT run_id, snapshot, inputs FROM runs").rows():
            revisions = [
                self.manifest.revisions.get(table, 0)
                for table in inputs
                if table in sources or registry.run_of(table)
            ]
            statuses[run_id] = (
                "erased" if number is None else "stale" if max(revisions, default=0) > number else "current"
            )
        return statuses

    def require_fresh(self, names: Iterable[str]) -> None:
        """Apply the rule of freshness to tables, views and results, as SQL that names them does."""
        if self._checks is None:
            return
        names = list(names)
        unchecked = {table.name: table for name in names for table in self._unchecked(name)}.values()
        for command, check in self._checks.items():
            if tables := [table for table in unchecked if table.kept_fresh_by == command]:
                check(self, tables, self._about)
                self._fresh.update(table.name for table in tables)
        runs = {run for name in names if (run := registry.run_of(self._database.names.get(name, name)))}
        for run_id, status in self.run_statuses().items() if runs else ():
            if run_id in runs and status == "stale":
                log.warning(STALE_RUN.format(run_id))

    def table(self, name: str) -> pl.DataFrame:
        """A whole table or view, such as `speakers` or `run_3.summary`."""
        return self.sql(f"FROM {qualified(name)}")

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

    def remembered(self, query: str) -> pl.DataFrame:
        """The result of a query on stored tables, worked out once for this state."""
        self.tables_read.update(self._database.stored_tables(self._database.names_in(query)))
        if query not in self._remembered:
            self._remembered[query] = self.stored.sql(query)
        return self._remembered[query]

    @contextmanager
    def relation(
        self, query: str, parameters: Parameters = None, **frames: pl.DataFrame
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """A query as a DuckDB relation, for results that are read in batches."""
        try:
            named = self._database.names_in(query)
            tables = self._database.stored_tables(named)
            self.tables_read.update(tables)
            self._require_whole(
                table for table in tables if not is_intact(self.root, self.manifest.tables.get(table, []))
            )
            self._database.define(named, self)
            # A column or a label may bear a table's name, and Praat takes minutes: so the parser decides.
            if any(self._needs_work(name) for name in named):
                read = tables_read_by(query) - frames.keys()
                self.require_fresh(read)
                frames |= {name: self._rows_of(name) for name in read & _queried_tables().keys()}
            with self._database.cursor() as cursor:
                for name, frame in frames.items():
                    cursor.register(name, frame.to_arrow())
                yield cursor.sql(query, params=parameters)
        except duckdb.Error as error:
            raise self._explained(error, query) from error

    def _require_whole(self, tables: Iterable[str]) -> None:
        for fault in file_faults(self.root, self.manifest, sorted(tables)):
            raise UnreadableFileError(f"{self.root}: {fault}. `afdb check` lists all damage.")

    def _needs_work(self, name: str) -> bool:
        return name in _queried_tables() or (
            self._checks is not None and bool("." in name or self._unchecked(name))
        )

    def _rows_of(self, name: str) -> pl.DataFrame:
        if name not in self._queried:
            self._queried[name] = conform(name, pkgutil.resolve_name(_queried_tables()[name])(self))
        return self._queried[name]

    def _unchecked(self, name: str) -> list[registry.Entry]:
        return [
            each
            for each in registry.tables_behind(name)
            if each.kept_fresh_by and each.name not in self._fresh
        ]

    def _explained(self, error: duckdb.Error, query: str) -> AfdbError:
        if _WRONG_TYPE.search(str(error)) and (advice := self._text_beside_number(query)):
            return AfdbError(f"In the SQL: {advice}")
        if not isinstance(error, duckdb.BinderException | duckdb.CatalogException | duckdb.ParserException):
            self._require_whole(self.tables_read)
        # The quoted line is mostly afdb's own SQL, which would only confuse.
        message = str(error).partition("\n\nLINE ")[0].strip()
        if "Referenced column" in message:
            message += "\nText goes in single quotes, as in role = 'patient'."
        return AfdbError(f"In the SQL: {message}")

    def _text_beside_number(self, query: str) -> str | None:
        """Advice on a comparison such as `t_stage > 2`, for which DuckDB names no column."""
        texts = self.sql("FROM cohort LIMIT 0").select(pl.col(pl.String)).columns
        turned = [(name, _MIRRORED.get(sign, sign), n) for n, sign, name in _NUMBER_FIRST.findall(query)]
        for name, operator, number in [*_BESIDE_NUMBER.findall(query), *turned]:
            for column in (column for column in texts if column.lower() == name.lower()):
                values = self.sql(f"SELECT DISTINCT {identifier(column)} FROM cohort ORDER BY 1")[
                    column
                ].drop_nulls()
                prefix = "".join(re.findall(r"^\D*(?=\d)", min(values, default="")))
                example = f"{column} {operator if operator[0] in '<>=!' else '='} {literal(prefix + number)}"
                return (
                    f"{column} holds text, so it cannot be compared with the number {number}. Put the value "
                    f"in quotes, as in {example}. The values are: {some(values, 12) or 'none'}"
                )
        return None


class _Database:
    """A DuckDB database in memory, with a view for each table that a query has named so far."""

    def __init__(self, root: Path, manifest: Manifest, unsaved: Mapping[str, pl.DataFrame]) -> None:
        self.root = root
        self.manifest = manifest
        self._unsaved = unsaved
        self._defined: set[str] = set()
        self._defining = threading.RLock()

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
    def names(self) -> dict[str, str]:
        """Each name that SQL can use, and the table or view that it means."""
        names = {name: name for name in (*registry.entries(), *self.manifest.tables)}
        for name in self.manifest.tables:
            schema, dot, table = name.partition(".")
            names |= {
                alias + dot + table: name for alias, run in self.manifest.aliases.items() if run == schema
            }
        return names

    def cursor(self) -> duckdb.DuckDBPyConnection:
        with self._defining:
            return self._connection.cursor()

    def stored_tables(self, names: Iterable[str]) -> set[str]:
        behind = {name: [table.name for table in registry.tables_behind(name)] for name in names}
        return {table for name, tables in behind.items() for table in tables or [self.names[name]]}

    def names_in(self, query: str) -> list[str]:
        """The tables and views that a query may name."""
        words = words_in(query)
        everything = bool(words & _CATALOGUE_WORDS)
        return [name for name in self.names if everything or words.issuperset(name.split("."))]

    def define(self, names: Iterable[str], snapshot: Snapshot) -> None:
        """Views are defined only when they are named, since each costs a look at its files."""
        with self._defining:
            for name in names:
                self._define(name, snapshot)

    def _define(self, name: str, snapshot: Snapshot) -> None:
        if name in self._defined:
            return
        table = self.names[name]
        if table in self._unsaved:
            self._connection.from_arrow(self._unsaved[table].to_arrow()).create(name)
        elif files := self.manifest.tables.get(table):
            if "." in name:
                self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(name.partition('.')[0])}")
            self._connection.execute(f"CREATE VIEW {qualified(name)} AS FROM {self._scan(files)}")
        else:
            entry = registry.entries()[name]
            for source in entry.made_from if entry.is_view else ():
                self._define(source, snapshot)
            if entry.is_view and entry.module:
                select = pkgutil.resolve_name(entry.module)
                select = select(snapshot.stored) if callable(select) else select
                self._connection.execute(f"CREATE VIEW {name} AS {select}")
            else:
                self._connection.execute(entry.definition)
        self._defined.add(name)

    def _scan(self, files: Sequence[DataFile]) -> str:
        """The SQL that reads some of a table's files."""
        # DuckDB reads each path as a glob, and a parent folder named `a=b` as a column.
        paths = ", ".join(literal(glob.escape((self.root / file.path).as_posix())) for file in files)
        return f"read_parquet([{paths}], hive_partitioning = false)"


def _queried_tables() -> dict[str, str]:
    return {name: str(entry.module) for name, entry in registry.entries().items() if entry.made_by == "query"}


def _plain_numbers(column: pl.Series) -> pl.Series:
    """DuckDB sums integers as 128-bit decimals, which NumPy and JSON cannot take."""
    whole = column.cast(pl.Int64, strict=False)
    fits = column.dtype == pl.Decimal(38, 0) and whole.null_count() == column.null_count()
    return whole if fits else column.cast(pl.Float64)
