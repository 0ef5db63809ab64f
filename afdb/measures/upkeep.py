"""Computing the measures that are missing or stale, and storing them."""

from collections import Counter
from collections.abc import Iterable
from importlib import import_module

import polars as pl

from afdb.alignment.status import refuse_stale
from afdb.errors import AfdbError
from afdb.measures.inputs import recordings_for
from afdb.measures.kinds import Computed, Kind
from afdb.progress import log
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

# Speech that is measured between two commits: it bounds the memory, and what an interruption loses.
_BATCH_S = 3600

_REPORT = {
    "kind": pl.String,
    "computed": pl.Int64,
    "reused": pl.Int64,
    "left_out": pl.Int64,
    "why": pl.String,
}


def measure(store: Store, kinds: Iterable[Kind], wanted: pl.DataFrame) -> pl.DataFrame:
    """Bring the `wanted` recordings' measures up to date. A row for each kind counts the recordings."""
    ordered = dict.fromkeys(each for kind in kinds for each in (*kind.needs, kind))
    return pl.DataFrame([_measure(store, kind, wanted) for kind in ordered], _REPORT, orient="row")


def problems(snapshot: Snapshot, kind: Kind, wanted: pl.DataFrame) -> dict[str, str]:
    """For each recording that could not be measured, the reason. All must have been tried."""
    recordings = recordings_for(snapshot, kind, wanted)
    if untried := recordings.filter(~pl.col("is_current")).height:
        raise AfdbError(
            f"In this state of the corpus, {untried} recordings lack the measures `{kind.name}`. "
            "`afdb run`, or `afdb rerun` with --current, computes them."
        )
    return dict(recordings.drop_nulls("problem").select("recording_id", "problem").rows())


def _measure(store: Store, kind: Kind, wanted: pl.DataFrame) -> tuple[str, int, int, int, str | None]:
    if {"phones", "words"} & set(kind.inputs):
        store.read(refuse_stale)
    recordings = store.read(lambda snapshot: recordings_for(snapshot, kind, wanted))
    kept, stale = recordings.filter("is_latest"), recordings.filter(~pl.col("is_latest"))
    reasons = Counter(kept["problem"].drop_nulls())
    reused = kept.height - reasons.total()
    if stale.height:
        log.info("Computing the measures `%s` of %s recordings, once.", kind.name, f"{stale.height:,}")
        for _, batch in stale.group_by(pl.col("duration_s").cum_sum() // _BATCH_S, maintain_order=True):
            reasons.update(_measure_batch(store, kind, batch).values())
    why = "; ".join(f"{count}: {reason}" for reason, count in sorted(reasons.items())) or None
    return kind.name, recordings.height - reused - reasons.total(), reused, reasons.total(), why


def _measure_batch(store: Store, kind: Kind, wanted: pl.DataFrame) -> dict[str, str]:
    module = import_module(f"afdb.measures.{kind.module}")

    def compute(snapshot: Snapshot) -> tuple[Snapshot, pl.DataFrame, Computed]:
        recordings = recordings_for(snapshot, kind, wanted)
        # A recording that arrived or changed after the measures that these build on waits for the next call.
        for needed in kind.needs:
            ready = recordings_for(snapshot, needed, wanted).filter("is_current")
            recordings = recordings.join(ready, "recording_id", "semi", maintain_order="left")
        return snapshot, recordings, module.compute(snapshot, recordings, kind)

    snapshot, recordings, computed = store.read(compute)
    with store.commit() as commit:
        if commit.base.number != snapshot.number:
            # Meanwhile a recording may have been changed or erased.
            now = recordings_for(commit.base, kind, recordings)
            recordings = recordings.join(now, ["recording_id", "inputs"], "semi")
        ids = recordings.select("recording_id")
        keys = ids.with_columns(unit=pl.lit(kind.unit)) if kind.unit else ids
        for table in kind.tables:
            commit.delete(table, keys)
            if computed.rows.get(table):
                rows = pl.concat(computed.rows[table])
                commit.append(table, rows.join(keys, "recording_id", maintain_order="left"))
        commit.delete("measured", ids.with_columns(kind=pl.lit(kind.name)))
        problem = pl.Series(map(computed.problems.get, ids["recording_id"]), dtype=pl.String)
        stamps = recordings.select("recording_id", "inputs")
        commit.append(
            "measured", stamps.with_columns(kind=pl.lit(kind.name), version=kind.version, problem=problem)
        )
    return computed.problems
