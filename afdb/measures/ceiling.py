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
    if COLUMN not in map(str.lower, snapshot.sql("FROM cohort LIMIT 0").columns):
        return _USUAL
    return f"CASE WHEN {COLUMN} IS NULL THEN {_USUAL} ELSE coalesce(TRY_CAST({COLUMN} AS DOUBLE), 0) END"


def set_ceiling(store: Store, speaker_ids: pl.Series, hertz: float) -> None:
    """Store it as a column of the speakers, where a sheet could have put it too."""
    from afdb.ingest.sheets.options import SheetOptions
    from afdb.ingest.tables.imports import import_

    if not LOWEST_HZ <= hertz <= HIGHEST_HZ:
        raise AfdbError(f"--formant-ceiling {hertz:g}: it {ADVICE}")
    rows = pl.DataFrame({"speaker_id": speaker_ids.unique().sort(), COLUMN: float(hertz)})
    import_(store, "speakers", [rows], SheetOptions(), replace=True)
