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
        values for _, values in outcome_values(snapshot, snapshot.table("cohort"), snapshot.table("visits"))
    ]
    return pl.concat([pl.DataFrame(schema=schema.table("outcomes").types), *parts])


def outcome_values(
    snapshot: Snapshot, recordings: pl.DataFrame, visits: pl.DataFrame
) -> list[tuple[Outcome, pl.DataFrame]]:
    """Each outcome that these rows of `cohort` and `visits` have, with its rows of the table `outcomes`."""
    found, is_aligned = [], snapshot.row_count("alignment_quality") > 0
    for outcome in _findings(snapshot):
        # A speaker's columns belong to no visit, and what is fitted is here as the scores of runs.
        if outcome.level != "speaker" and not outcome.is_fitted and (is_aligned or not outcome.aligned):
            rows = recordings.filter(speech_task=outcome.task) if outcome.has_task else visits
            if outcome.level == "visit":
                rows = rows.select(KEYS["visit"]).unique(maintain_order=True)
                rows = rows.with_columns(recording_id=pl.lit(None, pl.String))
            if rows.is_empty():
                continue
            values = rows.select(
                *KEYS["visit"],
                "recording_id",
                outcome=pl.lit(outcome.name),
                value=outcome.of(snapshot, rows).cast(pl.Float64),
                task=pl.lit(outcome.task if outcome.has_task else None, pl.String),
            )
            found.append((outcome, values.drop_nulls("value")))
    return [(outcome, values) for outcome, values in found if values.height]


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
