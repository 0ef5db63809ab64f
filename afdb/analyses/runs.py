"""Running an analysis, storing its result with all that it takes to repeat it, and repeating it."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

import polars as pl

from afdb.analyses.interface import Common, Result, load_analysis
from afdb.analyses.parameters import Parameter, build, describe
from afdb.errors import AfdbError
from afdb.progress import log
from afdb.store.registry import result_schema
from afdb.store.runs import Run, find_run, stored_runs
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

# Sums differ in their last digits with the processor and the number of threads.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Rerun:
    """`new` is None when the old run was reproduced. `summary` has old beside new otherwise."""

    old: Run
    new: Run | None
    summary: pl.DataFrame


def run_analysis(store: Store, name: str, values: Mapping[str, Any], on: Snapshot | None = None) -> Run:
    """Run an analysis on the current state, or `on` an earlier one, and store the result."""
    analysis = load_analysis(name)
    parameters = build(analysis.Parameters, values)
    if on is None and hasattr(analysis, "prepare"):
        analysis.prepare(store, parameters)

    def compute(snapshot: Snapshot) -> tuple[Snapshot, Result]:
        fresh = snapshot.reopened()  # So that `tables_read` is this run's alone.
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


def asked(run: Run) -> str:
    """The options in which a run differs from the defaults, as one would type them. Its subject is first."""
    options = []
    for parameter in sorted(describe(load_analysis(run.analysis).Parameters), key=_subject_first):
        value = run.parameters.get(parameter.name, parameter.default)
        if (tuple(value) if isinstance(value, list) else value) == parameter.default:
            continue
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        quoted = text if re.fullmatch(r"[\w.,:/-]+", text) else json.dumps(text, ensure_ascii=False)
        options.append(parameter.flag if value is True else f"{parameter.flag} {quoted}")
    return " ".join(options)


def _subject_first(parameter: Parameter) -> bool:
    return parameter.name not in ("pattern", "score")


def run_list(snapshot: Snapshot) -> pl.DataFrame:
    """One row a run. `parameters` has all its options as JSON."""
    rows = [
        (
            run.run_id,
            run.analysis,
            run.status,
            run.created,
            json.dumps(run.parameters, ensure_ascii=False),
            asked(run),
        )
        for run in stored_runs(snapshot)
    ]
    text = dict.fromkeys(["analysis", "status", "created", "parameters", "asked"], pl.String)
    return pl.DataFrame(rows, schema={"run_id": pl.Int32, **text}, orient="row")


def library_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {package: version(package) for package in _VERSIONED}


def rerun(store: Store, run: int | str, *, current: bool, changes: Mapping[str, Any]) -> Rerun:
    old = store.read(lambda snapshot: find_run(snapshot, run))
    values = {**old.parameters, **changes}
    if current:
        new = run_analysis(store, old.analysis, values)
    elif old.snapshot is None:
        raise AfdbError(f"The data of run {old.run_id} were erased. Add --current to use today's corpus.")
    elif changes:
        new = run_analysis(store, old.analysis, values, on=store.kept_snapshot(old.snapshot))
    else:
        analysis = load_analysis(old.analysis)
        result = analysis.run(store.kept_snapshot(old.snapshot), build(analysis.Parameters, values))
        _check_reproduced(old, result.tables)
        return Rerun(old.announced(), None, old.summary)
    return Rerun(old, new, new.summary if old.status == "erased" else side_by_side(old.summary, new.summary))


def side_by_side(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Two summaries joined on their leading text columns, each other column as `_old` and `_new`."""
    shared = [name for name in new.columns if name in old.columns]
    keys = list(takewhile(lambda name: new.schema[name] == old.schema[name] == pl.String, shared))
    # Rows with equal keys pair up in order.
    occurrence = pl.int_range(pl.len()).over(keys or pl.lit(0)).alias("occurrence")
    joined = (
        old.select(*keys, occurrence, pl.exclude(keys).name.suffix("_old"))
        .join(
            new.select(*keys, occurrence, pl.exclude(keys).name.suffix("_new")),
            on=[*keys, "occurrence"],
            how="full",
            coalesce=True,
            nulls_equal=True,
            maintain_order="left_right",
        )
    )  # fmt: skip
    paired = [f"{name}_{age}" for name in dict.fromkeys(old.columns + new.columns) for age in ("old", "new")]
    return joined.select(*keys, *(name for name in paired if name in joined.columns))


def _check_reproduced(old: Run, tables: Mapping[str, pl.DataFrame]) -> None:
    from polars.testing import assert_frame_equal

    for name, stored in old.tables.items():
        try:
            # A later release may have added columns.
            again = tables.get(name, pl.DataFrame()).select(
                pl.selectors.by_name(stored.columns, require_all=False)
            )
            assert_frame_equal(stored, again, check_dtypes=False, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
        except AssertionError:
            if old.is_older:
                raise AfdbError(
                    f"Run {old.run_id} cannot be repeated exactly: the method has changed since afdb "
                    f"{old.versions.get('afdb')} made it, and its table {name} differs. The stored result is "
                    f"untouched. `afdb rerun CORPUS {old.run_id} --current` gives today's result beside it."
                ) from None
            now = library_versions()
            changed = [
                f"{key} {then} -> {now.get(key)}"
                for key, then in old.versions.items()
                if then != now.get(key)
            ]
            raise AfdbError(
                f"Run {old.run_id} did not reproduce: its table {name} differs. "
                f"Versions that changed: {', '.join(changed) or 'none'}. The stored result is untouched."
            ) from None
