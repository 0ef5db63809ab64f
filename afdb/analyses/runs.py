"""Running analyses, storing their results with all that it takes to repeat them, and reading them back."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import polars as pl

from afdb.analyses.interface import Common, Result, load_analysis
from afdb.analyses.parameters import build
from afdb.errors import AfdbError, did_you_mean
from afdb.progress import log
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

_VERSIONED = (
    "afdb",
    "duckdb",
    "polars",
    "numpy",
    "numba",
    "scipy",
    "scikit-learn",
    "statsmodels",
    "pgmpy",
    "torch",
)


class ResultTables(Mapping[str, pl.DataFrame]):
    """A run's tables by name, each read when it is asked for."""

    def __init__(self, snapshot: Snapshot, run_id: int) -> None:
        self._snapshot = snapshot
        self._prefix = f"{result_schema(run_id)}."
        tables = snapshot.manifest.tables
        self._names = [name.removeprefix(self._prefix) for name in tables if name.startswith(self._prefix)]

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._names:
            raise KeyError(name)
        return self._snapshot.table(self._prefix + name)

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

    def table(self, name: str) -> pl.DataFrame:
        if self.status == "erased":
            raise AfdbError(f"Run {self.run_id}'s results were erased. Use `afdb rerun` with --current.")
        if name not in list(self.tables):
            raise AfdbError(
                f"Run {self.run_id} has no table {name}.{did_you_mean(name, self.tables)} "
                f"It has: {', '.join(self.tables)}"
            )
        return self.tables[name]


def result_schema(run_id: int) -> str:
    return f"run_{run_id}"


def stored_runs(snapshot: Snapshot) -> list[Run]:
    return [
        _stored_run(snapshot, row) for row in snapshot.sql("FROM runs ORDER BY run_id").iter_rows(named=True)
    ]


def find_run(snapshot: Snapshot, run: int | str) -> Run:
    """A run by its number, or the latest run of an analysis by its name."""
    wanted = str(run).strip().lower().removeprefix("run_")
    for candidate in reversed(stored_runs(snapshot)):
        if wanted in (str(candidate.run_id), candidate.analysis):
            return candidate
    raise AfdbError(f"{snapshot.root}: there is no run {run}. `afdb results` lists the runs.")


def run_analysis(store: Store, name: str, values: Mapping[str, Any], on: Snapshot | None = None) -> Run:
    """Run an analysis on the current state, or `on` an earlier one, and store the result."""
    analysis = load_analysis(name)
    parameters = build(analysis.Parameters, values)
    if on is None and hasattr(analysis, "prepare"):
        analysis.prepare(store, parameters)

    def compute(snapshot: Snapshot) -> tuple[Snapshot, Result]:
        fresh = Snapshot(snapshot.root, snapshot.manifest)  # So that `tables_read` is this run's alone.
        return fresh, analysis.run(fresh, parameters)

    snapshot, result = store.read(compute) if on is None else compute(on)
    for note in result.notes:
        log.warning("%s", note)
    run_id = _store(store, name, parameters, snapshot, result)
    return store.read(lambda latest: find_run(latest, run_id))


def _store(store: Store, name: str, parameters: Common, snapshot: Snapshot, result: Result) -> int:
    inputs = sorted(snapshot.tables_read - {"runs"})
    with store.commit() as commit:
        commit.keep(snapshot)
        run_id = commit.base.row_count("runs") + 1
        row = {
            "run_id": run_id,
            "analysis": name,
            "parameters": json.dumps(asdict(parameters), ensure_ascii=False),
            "seed": parameters.seed,
            "snapshot": snapshot.number,
            "inputs": inputs,
            "versions": json.dumps(library_versions()),
            "created": datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S"),
            "methods": result.methods,
            "notes": result.notes,
        }
        commit.append("runs", pl.DataFrame([row]))
        for table, rows in result.tables.items():
            commit.put_result(f"{result_schema(run_id)}.{table}", rows)
        commit.manifest.aliases[name] = result_schema(run_id)
    return run_id


def library_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {package: version(package) for package in _VERSIONED}


def _stored_run(snapshot: Snapshot, row: dict[str, Any]) -> Run:
    if row["snapshot"] is None:
        status = "erased"
    elif any(snapshot.manifest.revisions.get(table, 0) > row["snapshot"] for table in row["inputs"]):
        status = "stale"
    else:
        status = "current"
    return Run(
        **{name: row[name] for name in ("run_id", "analysis", "snapshot", "created", "methods", "notes")},
        parameters=json.loads(row["parameters"]),
        versions=json.loads(row["versions"]),
        status=status,
        tables=ResultTables(snapshot, row["run_id"]),
    )
