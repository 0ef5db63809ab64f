"""Repeating a stored run: to prove that it reproduces, or to see what new data or settings change."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import polars as pl

from afdb.analyses.interface import load_analysis
from afdb.analyses.parameters import build
from afdb.analyses.runs import Run, find_run, library_versions, run_analysis
from afdb.errors import AfdbError
from afdb.store.store import Store

# Sums differ in their last digits with the processor and the number of threads.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Rerun:
    """`new` is None when the old run was reproduced. `summary` has old beside new otherwise."""

    old: Run
    new: Run | None
    summary: pl.DataFrame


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
        return Rerun(old, None, old.summary)
    return Rerun(old, new, new.summary if old.status == "erased" else side_by_side(old.summary, new.summary))


def side_by_side(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Two summaries joined on their leading text columns, each other column as `_old` and `_new`."""
    shared = [name for name in new.columns if name in old.columns]
    keys = list(takewhile(lambda name: new.schema[name] == old.schema[name] == pl.String, shared))
    # Rows with equal keys pair up in order.
    occurrence = pl.int_range(pl.len()).over(keys or pl.lit(0)).alias("#")
    joined = (
        old.select(*keys, occurrence, pl.exclude(keys).name.suffix("_old"))
        .join(
            new.select(*keys, occurrence, pl.exclude(keys).name.suffix("_new")),
            on=[*keys, "#"],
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
            again = tables.get(name, pl.DataFrame())
            assert_frame_equal(stored, again, check_dtypes=False, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
        except AssertionError:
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
