"""All outcomes at once: their list, the table `outcomes`, and a row for each speaker and visit."""

import polars as pl

from afdb.cohort.outcomes import KEYS, Outcome
from afdb.cohort.resolver import Resolver
from afdb.recordings.tasks import READING, TASKS
from afdb.store import schema
from afdb.store.snapshot import Snapshot


def outcome_list(snapshot: Snapshot) -> pl.DataFrame:
    """`outcome`, `unit`, `of`, `task` and `meaning` of all that `--score` can name. Nothing is computed."""
    rows = [
        (each.name, each.unit or None, each.level, each.task if each.has_task else None, each.description)
        for each in _findings(snapshot)
    ]
    columns = ["outcome", "unit", "of", "task", "meaning"]
    listed = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    tasks = pl.col("task").str.join(", ").replace("", None)
    return listed.group_by(pl.exclude("task"), maintain_order=True).agg(tasks).select(columns)


def outcome_table(snapshot: Snapshot) -> pl.DataFrame:
    """The rows of the table `outcomes`."""
    parts = [
        values
        for _, values in outcome_values(
            snapshot, snapshot.sql("FROM cohort ORDER BY recording_id"), snapshot.table("visits")
        )
    ]
    return pl.concat([pl.DataFrame(schema=schema.table("outcomes").types), *parts])


def outcome_values(
    snapshot: Snapshot, recordings: pl.DataFrame, visits: pl.DataFrame
) -> list[tuple[Outcome, pl.DataFrame]]:
    """Each outcome that these rows of `cohort` and `visits` have, with its rows of the table `outcomes`."""
    # A speaker's columns belong to no visit, and what is fitted is here as the scores of runs.
    outcomes = [each for each in _findings(snapshot) if each.level != "speaker" and not each.is_fitted]
    if not snapshot.row_count("alignment_quality"):
        outcomes = [each for each in outcomes if not each.aligned]
    # Each table is brought up to date once, rather than for each of its columns.
    for (task,), of_task in recordings.group_by("speech_task", maintain_order=True):
        tables = {each.source for each in outcomes if each.is_measure and each.task == task}
        snapshot.about(of_task["recording_id"]).require_fresh(sorted(tables))
    found = []
    for outcome in outcomes:
        rows = recordings.filter(speech_task=outcome.task) if outcome.has_task else visits
        if rows.height:
            values = _values(snapshot.stored if outcome.is_measure else snapshot, outcome, rows)
            found += [(outcome, values)] if values.height else []
    return found


def _values(snapshot: Snapshot, outcome: Outcome, rows: pl.DataFrame) -> pl.DataFrame:
    values = rows.select(
        *KEYS["visit"],
        recording_id=pl.lit(None, pl.String) if outcome.level == "visit" else "recording_id",
        outcome=pl.lit(outcome.name),
        value=outcome.within(snapshot, rows).cast(pl.Float64),
        task=pl.lit(outcome.task if outcome.has_task else None, pl.String),
    )
    return values.drop_nulls("value").unique([*KEYS["visit"], "recording_id"], maintain_order=True)


def _findings(snapshot: Snapshot) -> list[Outcome]:
    """Each outcome once for each of the corpus's tasks that has it; a questionnaire only once."""
    resolver = Resolver(snapshot)
    recorded = snapshot.sql("SELECT DISTINCT speech_task FROM cohort")["speech_task"]
    return [
        outcome
        for task in TASKS
        for outcome in resolver.findings(task)
        if (task in recorded if outcome.has_task else task == READING)
    ]
