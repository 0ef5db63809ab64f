"""What was left out, and why."""

import polars as pl

from afdb.analyses.intelligibility.clips import Clips
from afdb.cohort.candidates import KEPT
from afdb.errors import AfdbError
from afdb.measures.kinds import FEATURES, Unit
from afdb.measures.upkeep import problems
from afdb.recordings.tiers import tier_sql
from afdb.store.snapshot import Snapshot

EVERY_SYSTEM = "all"


def with_problems(rows: pl.DataFrame, reasons: dict[str, str]) -> pl.DataFrame:
    problem = pl.col("recording_id").replace_strict(reasons, default=None, return_dtype=pl.String)
    return rows.with_columns(pl.col("#reason").fill_null(problem))


def measured_clips(snapshot: Snapshot, rows: pl.DataFrame, unit: Unit) -> tuple[Clips, pl.DataFrame]:
    """The clips of the recordings that are kept, and `rows` with the reasons of those that have none."""
    rows = with_problems(rows, problems(snapshot, FEATURES.per(unit), rows.filter(KEPT)))
    if rows.filter(KEPT).is_empty():
        raise AfdbError(f"No recording can be scored: {'; '.join(rows['#reason'].unique().sort())}.")
    return Clips(snapshot, rows.filter(KEPT), unit), rows


def exclusion_table(rows: pl.DataFrame, group: pl.Expr, by_system: dict[str, dict[str, str]]) -> pl.DataFrame:
    """The recordings that no system scored, then those that some did not."""
    kept = rows.filter(KEPT)
    parts = {EVERY_SYSTEM: rows, **{system: with_problems(kept, own) for system, own in by_system.items()}}
    return pl.concat(
        own.drop_nulls("#reason").select(
            "speaker_id", "recording_id", system=pl.lit(system), group=group.cast(pl.String), reason="#reason"
        )
        for system, own in parts.items()
    )


def exclusion_notes(exclusions: pl.DataFrame) -> list[str]:
    counts = exclusions.group_by("system", "group", "reason", maintain_order=True).len()
    merged = counts.group_by("group", "reason", "len", maintain_order=True).agg(
        pl.col("system").str.join(", ")
    )
    return [
        f"Left out{'' if systems == EVERY_SYSTEM else ' of ' + systems}: {count} recording{'s' * (count > 1)}"
        f"{f' ({group})' if group else ''}: {reason}. The table `exclusions` lists them."
        for group, reason, count, systems in merged.rows()
    ]


def sentence_notes(clips: Clips) -> list[str]:
    """Sentences of the model's word tier that were too short to score, in recordings that have others."""
    if clips.unit != "sentence":
        return []
    read = clips.snapshot.sql(
        f"""SELECT DISTINCT recording_id, sentence AS "#sentence" FROM ({tier_sql("words")})
        WHERE sentence IS NOT NULL""",
        wanted=clips.rows.select("recording_id"),
    )
    count = read.join(clips.rows, ["recording_id", "#sentence"], "anti").height
    return [f"Left out: {count} sentences under 0.25 s long, or with under 0.1 s of speech."] if count else []
