"""What `--score` can name besides an analysis: a run, a rating scale or a numeric column."""

import re

import polars as pl

from afdb.analyses.interface import NAMES
from afdb.cohort.members import Cohort
from afdb.cohort.ratings import rating_scales, recording_ratings
from afdb.cohort.selection import ReadingParameters, select_scored
from afdb.errors import AfdbError, did_you_mean
from afdb.store.runs import Run, find_run
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier

_RUN = re.compile(rf"((?:run_)?\d+|{'|'.join(NAMES)})(?::(.+))?")


def named_run(snapshot: Snapshot, score: str) -> tuple[Run, str] | None:
    """The run and column in `3`, `3:missed` or `contrast:missed`, unless a scale or column has that name."""
    match = _RUN.fullmatch(score.strip().lower())
    if match is None:
        return None
    if match[0] in map(str.lower, rating_scales(snapshot) + snapshot.sql("FROM cohort LIMIT 0").columns):
        return None
    return find_run(snapshot, match[1]), match[2] or "score"


def scored_patients(
    snapshot: Snapshot, parameters: ReadingParameters, score: str, every_visit: bool = False
) -> tuple[Cohort, str, list[str]]:
    """The patients with their `#score`, a sentence that says what it is, and notes."""
    notes = []
    if named := named_run(snapshot, score):
        run, column = named
        scores, source = _of_run(run, column), f"the {column} of run {run.run_id} ({run.analysis})"
        if run.status == "stale":
            notes.append(f"The corpus has changed since run {run.run_id}; its stored scores were used.")
    elif score.lower() in map(str.lower, rating_scales(snapshot)):
        scores = recording_ratings(snapshot, score).select("recording_id", "#rating")
        source = f"the raters' median on the scale {score}"
    else:
        scores, source = _of_column(snapshot, score), f"the column {score}"
    scores = scores.rename({scores.columns[1]: "#score"})
    if every_visit and scores.columns[0] == "speaker_id":
        raise AfdbError(f"--score {score} has one value a speaker, so it cannot change between visits")
    cohort = select_scored(snapshot, parameters, scores, every_visit)
    return cohort, f"The score was {source}.", notes


def _of_run(run: Run, column: str) -> pl.DataFrame:
    # A recording's score keeps its visit.
    by_recording = "recordings" in run.tables and column in run.table("recordings").columns
    rows = run.table("recordings" if by_recording else "speakers")
    numeric = [name for name, dtype in rows.schema.items() if dtype.is_numeric()]
    if column not in numeric:
        raise AfdbError(
            f"The speakers of run {run.run_id} have no number named {column}. "
            f"Write --score {run.run_id}:COLUMN, with one of: {', '.join(numeric)}"
        )
    key = "recording_id" if "recording_id" in rows.columns else "speaker_id"
    if rows[key].is_duplicated().any():
        raise AfdbError(f"Run {run.run_id} has several rows for one {key}, so it cannot serve as a score")
    return rows.select(key, column)


def _of_column(snapshot: Snapshot, score: str) -> pl.DataFrame:
    known = ["deviation", *rating_scales(snapshot)]
    for table, key in (("speakers", "speaker_id"), ("tumours", "speaker_id"), ("recordings", "recording_id")):
        for name, dtype in snapshot.sql(f"FROM {table} LIMIT 0").schema.items():
            if name.lower() == score.strip().lower():
                if not dtype.is_numeric():
                    raise AfdbError(f"--score {score}: that column does not hold only numbers")
                return snapshot.sql(f"SELECT {key}, {identifier(name)} FROM {table}")
            if dtype.is_numeric():
                known.append(name)
    raise AfdbError(
        f"--score {score}: no run, rating scale or column has that name.{did_you_mean(score.lower(), known)}"
    )
