"""The formant ceiling: the frequency below which a speaker has five formants."""

import polars as pl

from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

COLUMN = "formant_ceiling_hz"
LOWEST_HZ, HIGHEST_HZ = 3000, 12000
ADVICE = f"must be from {LOWEST_HZ} to {HIGHEST_HZ} Hz"

# Praat's manual advises 5,000 Hz for men, 5,500 Hz for women and 8,000 Hz for young children.
_USUAL = """CASE WHEN age < 15 THEN least(5500 + 200 * (15 - floor(age)), 8000)
    WHEN sex = 'm' THEN 5000 ELSE 5500 END"""


def ceiling_sql(snapshot: Snapshot) -> str:
    """Its value for a row of `cohort`: the user's column, or else the usual one. 0 if theirs is no number."""
    if not _has_column(snapshot):
        return _USUAL
    return f"CASE WHEN {COLUMN} IS NULL THEN {_USUAL} ELSE coalesce(TRY_CAST({COLUMN} AS DOUBLE), 0) END"


def _has_column(snapshot: Snapshot) -> bool:
    return COLUMN in map(str.lower, snapshot.sql("FROM cohort LIMIT 0").columns)


def set_ceiling(store: Store, speaker_ids: pl.Series, hertz: float) -> None:
    """Store it as a column of the speakers, where a sheet could have put it too."""
    if not LOWEST_HZ <= hertz <= HIGHEST_HZ:
        raise AfdbError(f"--formant-ceiling {hertz:g}: it {ADVICE}")
    with store.commit() as commit:
        speakers = commit.base.table("speakers")
        name = next((column for column in speakers.columns if column.lower() == COLUMN), COLUMN)
        if name not in speakers.columns and _has_column(commit.base):
            raise AfdbError(
                f"--formant-ceiling: your recordings or visits have a column {COLUMN}. Correct that."
            )
        old = pl.col(name) if name in speakers.columns else pl.lit(None)
        is_chosen = pl.col("speaker_id").is_in(speaker_ids.implode())
        changed = speakers.with_columns(pl.when(is_chosen).then(float(hertz)).otherwise(old).alias(name))
        if not changed.equals(speakers):
            commit.replace("speakers", changed)
