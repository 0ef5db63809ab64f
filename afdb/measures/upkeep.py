"""Computing the measures that are missing or stale, and storing them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from importlib import import_module

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.measures.ceiling import set_ceiling
from afdb.measures.inputs import recordings_for
from afdb.measures.kinds import CLASSICAL, NAMED, OTHER_TASK, Computed, Kind, kind_of
from afdb.progress import log
from afdb.recordings.tasks import READING
from afdb.recordings.tiers import NO_PHONES
from afdb.store.registry import Entry
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition
from afdb.store.store import NotComputedError, Store

# Speech that is measured between two commits: it bounds the memory, and what an interruption loses.
_BATCH_S = 3600

_LACKING = (
    "In this state of the corpus, {:,} recordings lack the measures `{}`. "
    "`afdb run`, or `afdb rerun` with --current, computes them."
)

_REPORT = {
    "kind": pl.String,
    "computed": pl.Int64,
    "reused": pl.Int64,
    "left_out": pl.Int64,
    "why": pl.String,
}


def measure_named(
    store: Store, names: Sequence[str], where: str | None, ceiling_hz: float | None
) -> pl.DataFrame:
    """`measure` for kinds and a filter as users give them. A formant ceiling is stored first."""
    names = [name.strip().lower() for name in names if name.strip()]
    for name in names:
        if name not in NAMED:
            raise AfdbError(
                f"No measures are named {name}.{did_you_mean(name, NAMED)} There are: {', '.join(NAMED)}"
            )
    query = f"SELECT recording_id, speaker_id FROM cohort WHERE {checked_condition(where)}"
    wanted = store.read(lambda snapshot: snapshot.sql(query))
    if where and wanted.is_empty():
        raise AfdbError(f"No recording matches --where {where}")
    if ceiling_hz is not None:
        set_ceiling(store, wanted["speaker_id"], ceiling_hz)
    # A name may stand for several kinds. Its row is that of the one that took the most work.
    reports = [
        measure(store, NAMED[name], wanted)
        .filter(pl.col("kind").is_in([kind.name for kind in NAMED[name]]))
        .top_k(1, by=["computed", "left_out"])
        .with_columns(kind=pl.lit(name))
        for name in dict.fromkeys(names or CLASSICAL)
    ]
    return pl.concat(reports)


def require_measured(snapshot: Snapshot, tables: list[Entry], recordings: pl.DataFrame | None) -> None:
    """The rule of freshness for measures: these recordings, or all, have them from today's inputs."""
    wanted = snapshot.sql("SELECT recording_id FROM recordings") if recordings is None else recordings
    # A run's own state cannot be measured again, and must be read as the run read it.
    fresh = pl.col("is_current" if snapshot.is_history else "is_latest")
    kinds = _with_needs(map(kind_of, tables))
    for kind, chosen in [unit for each in kinds for unit in _units(snapshot, each, wanted)]:
        states = recordings_for(snapshot, kind, chosen)
        if missing := states.filter(~fresh).height:
            if snapshot.is_history:
                raise AfdbError(_LACKING.format(missing, kind.name))
            raise NotComputedError(
                f"{missing:,} recordings lack the measures `{kind.name}`. "
                f"`afdb measure CORPUS --kinds {kind.name.split()[0]}` computes them.",
                # All at once, or each kind would cost another round of these checks.
                partial(measure, kinds=kinds if chosen is wanted else [kind], wanted=chosen),
            )
        if recordings is None and (why := _why(Counter(states["problem"].drop_nulls()))):
            log.warning("Recordings without the measures `%s`: %s.", kind.name, why)


def _with_needs(kinds: Iterable[Kind]) -> list[Kind]:
    """The kinds, each after those that it reads."""
    return list(dict.fromkeys(each for kind in kinds for each in (*_with_needs(kind.needs), kind)))


def _units(snapshot: Snapshot, kind: Kind, wanted: pl.DataFrame) -> list[tuple[Kind, pl.DataFrame]]:
    """Sentences are measured only for an analysis, but those that were must not be stale either."""
    if kind.unit is None:
        return [(kind, wanted)]
    sentences = kind.per("sentence")
    measured = snapshot.sql("SELECT recording_id FROM measured WHERE kind = ?", [sentences.name])
    return [(kind, wanted), (sentences, wanted.join(measured, "recording_id", "semi"))]


def measure(store: Store, kinds: Iterable[Kind], wanted: pl.DataFrame) -> pl.DataFrame:
    """Bring the `wanted` recordings' measures up to date. A row for each kind counts the recordings."""
    return pl.DataFrame([_measure(store, kind, wanted) for kind in _with_needs(kinds)], _REPORT, orient="row")


def problems(snapshot: Snapshot, kind: Kind, wanted: pl.DataFrame) -> dict[str, str]:
    """For each recording that could not be measured, the reason. All must have been tried."""
    recordings = recordings_for(snapshot, kind, wanted)
    if untried := recordings.filter(~pl.col("is_current")).height:
        raise AfdbError(_LACKING.format(untried, kind.name))
    return dict(recordings.drop_nulls("problem").select("recording_id", "problem").rows())


def _measure(store: Store, kind: Kind, wanted: pl.DataFrame) -> tuple[str, int, int, int, str | None]:
    recordings = store.read(lambda snapshot: recordings_for(snapshot, kind, wanted))
    kept, stale = recordings.filter("is_latest"), recordings.filter(~pl.col("is_latest"))
    reasons = Counter(kept["problem"].drop_nulls())
    reused = kept.height - reasons.total()
    if stale.height:
        log.info("Computing the measures `%s` of %s recordings, once.", kind.name, f"{stale.height:,}")
        for _, batch in stale.group_by(pl.col("duration_s").cum_sum() // _BATCH_S, maintain_order=True):
            reasons.update(_measure_batch(store, kind, batch).values())
    computed = recordings.height - reused - reasons.total()
    del reasons[OTHER_TASK]
    return kind.name, computed, reused, reasons.total(), _why(reasons)


def _why(reasons: Counter[str]) -> str | None:
    told = [f"{count}: {reason}" for reason, count in sorted(reasons.items()) if reason != OTHER_TASK]
    return "; ".join(told) or None


def _measure_batch(store: Store, kind: Kind, wanted: pl.DataFrame) -> dict[str, str]:
    function = getattr(import_module(f"afdb.measures.{kind.module}"), kind.function)

    def compute(snapshot: Snapshot) -> tuple[Snapshot, pl.DataFrame, Computed]:
        recordings = recordings_for(snapshot, kind, wanted)
        # A recording that arrived or changed after the measures that these build on waits for the next call.
        for needed in kind.needs:
            ready = recordings_for(snapshot, needed, wanted).filter("is_current")
            recordings = recordings.join(ready, "recording_id", "semi", maintain_order="left")
        return snapshot, recordings, function(snapshot.stored, recordings, kind)

    snapshot, recordings, computed = store.read(compute)
    for recording_id in recordings.filter(pl.col("speech_task") != READING)["recording_id"]:
        if computed.problems.get(recording_id) == NO_PHONES:
            computed.problems[recording_id] = OTHER_TASK
    with store.commit() as commit:
        if commit.base.number != snapshot.number:
            # Meanwhile a recording may have been changed or erased.
            now = recordings_for(commit.base, kind, recordings)
            recordings = recordings.join(now, ["recording_id", "inputs"], "semi")
        ids = recordings.select("recording_id")
        keys = ids.with_columns(pl.lit(value).alias(column) for column, value in kind.keys.items())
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
