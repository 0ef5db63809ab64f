"""What erasure does to stored runs: results go, parameters stay, and no id stays in either."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import polars as pl

from afdb.erasure.mentions import ANY_ID, NAME, Cell, Names
from afdb.store.commit import Commit
from afdb.store.registry import run_of
from afdb.store.runs import Run, stored_runs
from afdb.store.snapshot import Snapshot

# A row of `runs`.
Record = dict[str, Any]

_ABOUT_IDS = re.compile("speaker|recording", re.IGNORECASE)


def runs_built_on(current: Snapshot, is_affected: Callable[[Run], bool]) -> list[int]:
    """The runs that are affected, and those that read the results of one that is. All still have results."""
    inputs = dict(current.sql("SELECT run_id, inputs FROM runs").rows())
    runs: list[int] = []
    for run in stored_runs(current):
        if run.status != "erased" and (is_affected(run) or set(map(run_of, inputs[run.run_id])) & set(runs)):
            runs.append(run.run_id)
    return runs


def erase_runs(commit: Commit, run_ids: Collection[int], redacted: Callable[[Record], Record]) -> None:
    """Drop these runs' results, and put `redacted` records in place of all runs'."""
    for run_id in run_ids:
        commit.drop_results(run_id)
    runs = commit.base.table("runs")
    rows = [redacted(row) for row in runs.iter_rows(named=True)]
    for row in rows:
        if row["run_id"] in run_ids:
            row.update(snapshot=None, methods="", notes=[])  # These two quote results.
    if rows != runs.to_dicts():
        commit.replace("runs", pl.DataFrame(rows, schema=runs.schema))


def run_cells(snapshot: Snapshot, erased: Collection[int], names: Names, marker: str) -> Iterator[Cell]:
    """What `without_names` changes in the runs' records. Erased runs keep only their parameters."""
    for old in snapshot.table("runs").iter_rows(named=True):
        new, run = without_names(old, names, marker), f"run {old['run_id']}"
        before, after = json.loads(old["parameters"]), json.loads(new["parameters"])
        if old["run_id"] not in erased:
            before |= {"methods": old["methods"], "notes": old["notes"]}
            after |= {"methods": new["methods"], "notes": new["notes"]}
        for key in before:
            if before[key] != after[key]:
                yield Cell("runs", run, key, str(before[key]), str(after[key]))


def without_names(row: Record, names: Names, marker: str) -> Record:
    """A parameter that holds the marker is refused by a rerun, so it never comes to mean something else."""
    changed: dict[str, str] = {}

    def parameter(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [parameter(key, item) for item in value]
        if not isinstance(value, str):
            return value
        # The 7 of `age > 7` is not speaker 7.
        new = names.redacted(value, marker, ANY_ID if _ABOUT_IDS.search(f"{key} {value}") else NAME)
        if new != value and value not in names.erased:
            changed[value] = new
        return new

    def prose(text: str) -> str:
        for old, new in changed.items():
            text = text.replace(old, new)
        return names.redacted(text, marker, NAME)

    parameters = {key: parameter(key, value) for key, value in json.loads(row["parameters"]).items()}
    return row | {
        "parameters": json.dumps(parameters, ensure_ascii=False),
        "methods": prose(row["methods"]),
        "notes": list(map(prose, row["notes"])),
    }
