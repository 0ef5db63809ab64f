"""Erasing a sheet's column, such as `name`, from a corpus and from its history."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from afdb.erasure.runs import Record, erase_runs, runs_built_on
from afdb.errors import AfdbError, did_you_mean
from afdb.ingest.sheets.headers import snake_case
from afdb.store import registry, schema
from afdb.store.commit import Commit, rewriting
from afdb.store.forgotten import REDACTED, forgotten_columns
from afdb.store.runs import Run
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier
from afdb.store.store import Store

_MARKER = f"{REDACTED}column]"

# afdb's own columns that may tell who somebody is. They are emptied, and a sheet may fill them again.
_EMPTIED = {
    "speakers": ("age", "sex"),
    "tumours": ("treatment",),
    "visits": ("age", "visit_date"),
    "recordings": ("recording_age",),
}


@dataclass(frozen=True)
class ColumnErasure:
    """`tables` had the column, now or in a run's state. `runs` used it, and lose their results."""

    column: str
    tables: list[str]
    runs: list[int]


def preview(store: Store, name: str) -> ColumnErasure:
    return store.read(lambda current: _planned(_states(store, current.stored), name))


def forget_column(store: Store, name: str) -> ColumnErasure:
    """Like `forget`, it sets `purging`, so that any writer finishes the job."""
    with store.commit() as commit:
        current, *history = states = _states(store, commit.base)
        erasure = _planned(states, name)
        scrub = partial(_scrub, erasure=erasure, values=_values(states, erasure.column))
        scrub(commit)
        for state in history:
            with rewriting(state) as change:
                scrub(change)
        if not any(erasure.column in _EMPTIED.get(table, ()) for table in erasure.tables):
            barred = {*forgotten_columns(current.manifest), erasure.column}
            commit.manifest.settings["forgotten_columns"] = sorted(barred)
        commit.manifest.purging = True
    return erasure


def readmit_column(store: Store, name: str) -> None:
    with store.commit() as commit:
        barred = forgotten_columns(commit.manifest)
        if snake_case(name) not in barred:
            raise AfdbError(f"{store.root}: no column {name} has been forgotten here")
        commit.manifest.settings["forgotten_columns"] = [each for each in barred if each != snake_case(name)]


def _states(store: Store, current: Snapshot) -> list[Snapshot]:
    return [current, *(store.kept_snapshot(number).stored for number in current.manifest.kept_snapshots)]


def _erasable(state: Snapshot) -> Iterator[tuple[str, str]]:
    """Each table and column that can be erased."""
    for table in registry.tables():
        if table.made_by == "user" and state.row_count(table.name):
            for column in state.sql(f"FROM {table.name} LIMIT 0").columns:
                if column not in table.columns or column in _EMPTIED.get(table.name, ()):
                    yield table.name, column


def _planned(states: Sequence[Snapshot], name: str) -> ColumnErasure:
    current, erasable = states[0], sorted({each for state in states for each in _erasable(state)})
    known = sorted({column for _, column in erasable})
    column = name if name in known else snake_case(name)
    if column not in (*known, *forgotten_columns(current.manifest)):
        raise AfdbError(
            f"{current.root}: no column {name} can be erased.{did_you_mean(column, known)} "
            f"These can: {', '.join(known) or 'none'}"
        )
    values = _values(states, column)
    runs = runs_built_on(current, lambda run: _used(run, column, values))
    return ColumnErasure(column, [table for table, each in erasable if each == column], runs)


def _values(states: Sequence[Snapshot], column: str) -> set[str]:
    """All that the column has held, as text."""
    cells = (
        state.sql(f"SELECT DISTINCT {identifier(column)} FROM {table}").to_series()
        for state in states
        for table, each in _erasable(state)
        if each == column
    )
    return {value for series in cells for value in series.drop_nulls().cast(pl.String)}


def _used(run: Run, column: str, values: set[str]) -> bool:
    """Whether a parameter names the column, or a result has a copy of it."""
    copies = (rows[column].drop_nulls() for rows in run.tables.values() if column in rows.columns)
    return _names(run.parameters.values(), column) or any(
        len(copy) and not copy.dtype.is_nested() and set(copy.cast(pl.String)) <= values for copy in copies
    )


def _names(parameter: object, column: str) -> bool:
    return column in re.findall(r"\w+", str(parameter).lower())


def _scrub(commit: Commit, erasure: ColumnErasure, values: set[str]) -> None:
    column = erasure.column
    for table in [table for table, each in _erasable(commit.base) if each == column]:
        revision = commit.manifest.revisions.get(table, 0)
        # `replace` brings a column of afdb's own back, empty.
        commit.replace(table, [batch.drop(column) for batch in commit.read(commit.manifest.tables[table])])
        if column not in schema.table(table).types:
            commit.manifest.revisions[table] = revision  # The runs that stay never used it.
    erase_runs(commit, erasure.runs, partial(_without_values, column=column, values=values))


def _without_values(run: Record, column: str, values: set[str]) -> Record:
    """A filter on the column quotes its values, and so do the groups that it makes."""
    parameters = json.loads(run["parameters"])
    if not _names(parameters.values(), column):
        return run
    lowered = {value.lower() for value in values}
    for key, value in parameters.items():
        items = value if isinstance(value, list) else [value]
        quotes = any(isinstance(item, str) and item.lower() in lowered for item in items)
        if quotes or (key == "where" and _names(value, column)):
            parameters[key] = _MARKER
    return run | {"parameters": json.dumps(parameters, ensure_ascii=False)}
