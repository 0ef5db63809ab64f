"""What erasure does to stored runs: results go, parameters stay, and no id stays in either."""

import json
import re
from collections.abc import Collection
from typing import Any

import polars as pl

from afdb.erasure.mentions import ANY_ID, NAME, Names
from afdb.store.commit import Commit
from afdb.store.registry import run_of
from afdb.store.snapshot import Snapshot

_ABOUT_IDS = re.compile("speaker|recording", re.IGNORECASE)


def runs_built_on(current: Snapshot, snapshots: Collection[int]) -> list[int]:
    """The runs that read one of these snapshots, or the results of a run that did."""
    runs: list[int] = []
    for run_id, snapshot, inputs in current.sql(
        "SELECT run_id, snapshot, inputs FROM runs ORDER BY 1"
    ).rows():
        if snapshot in snapshots or (snapshot is not None and set(map(run_of, inputs)) & set(runs)):
            runs.append(run_id)
    return runs


def erase_runs(commit: Commit, run_ids: Collection[int], names: Names, marker: str) -> None:
    """Drop these runs' results, and take the names out of every run's record."""
    for run_id in run_ids:
        commit.drop_results(run_id)
    runs = commit.base.table("runs")
    rows = [_redacted_run(row, names, marker) for row in runs.iter_rows(named=True)]
    for row in rows:
        if row["run_id"] in run_ids:
            row.update(snapshot=None, methods="", notes=[])  # These two quote results.
    if rows != runs.to_dicts():
        commit.replace("runs", pl.DataFrame(rows, schema=runs.schema))


def _redacted_run(row: dict[str, Any], names: Names, marker: str) -> dict[str, Any]:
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
