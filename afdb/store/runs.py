"""Reading stored runs."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.progress import log
from afdb.store.snapshot import STALE_RUN, Snapshot


class ResultTables(Mapping[str, pl.DataFrame]):
    """A run's tables by name, each read when it is asked for."""

    def __init__(self, snapshot: Snapshot, run_id: int) -> None:
        self._snapshot = snapshot.stored  # The run's `status` says whether it is stale.
        self._names = snapshot.results_of(run_id)

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self._snapshot.table(self._names[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Run:
    """A stored run. `status` is `current`, `stale` (its inputs have changed since) or `erased`."""

    run_id: int
    analysis: str
    parameters: dict[str, Any]
    snapshot: int | None
    versions: dict[str, str]
    created: str
    methods: str
    notes: list[str]
    status: str
    tables: Mapping[str, pl.DataFrame]

    @property
    def summary(self) -> pl.DataFrame:
        return self.table("summary")

    @property
    def is_older(self) -> bool:
        """Whether another release made it, whose method may have differed."""
        from importlib.metadata import version

        return self.versions.get("afdb") != version("afdb")

    def announced(self) -> "Run":
        """The run itself, after a warning if it is stale. For wherever a user gets its results."""
        if self.status == "stale":
            log.warning(STALE_RUN.format(self.run_id))
        return self

    def table(self, name: str) -> pl.DataFrame:
        if self.status == "erased":
            raise AfdbError(f"Run {self.run_id}'s results were erased. Use `afdb rerun` with --current.")
        if name not in list(self.tables):
            raise AfdbError(
                f"Run {self.run_id} has no table {name}.{did_you_mean(name, self.tables)} "
                f"It has: {', '.join(self.tables)}"
            )
        return self.tables[name]


def stored_runs(snapshot: Snapshot) -> list[Run]:
    statuses = snapshot.run_statuses()
    rows = snapshot.sql("FROM runs ORDER BY run_id").iter_rows(named=True)
    return [_stored_run(snapshot, row, statuses[row["run_id"]]) for row in rows]


def find_run(snapshot: Snapshot, run: int | str) -> Run:
    """A run by its number, or the latest run of an analysis by its name."""
    wanted = str(run).strip().lower().removeprefix("run_")
    for candidate in reversed(stored_runs(snapshot)):
        if wanted in (str(candidate.run_id), candidate.analysis):
            return candidate
    raise AfdbError(f"{snapshot.root}: there is no run {run}. `afdb results` lists the runs.")


def _stored_run(snapshot: Snapshot, row: dict[str, Any], status: str) -> Run:
    return Run(
        **{name: row[name] for name in ("run_id", "analysis", "snapshot", "created", "methods", "notes")},
        parameters=json.loads(row["parameters"]),
        versions=json.loads(row["versions"]),
        status=status,
        tables=ResultTables(snapshot, row["run_id"]),
    )
