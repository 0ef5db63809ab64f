"""Listeners' ratings and their consensus. Scales that differ in letter case are different scales."""

import polars as pl

from afdb.store.library import resolve
from afdb.store.snapshot import Snapshot


def rating_scales(snapshot: Snapshot) -> list[str]:
    return snapshot.sql("SELECT DISTINCT scale FROM ratings ORDER BY scale")["scale"].to_list()


def consensus(snapshot: Snapshot, recordings: pl.DataFrame, scale: str | None = None) -> pl.DataFrame:
    """`recording_id`, `scale`, `raters`, `median`, `mean` and `ewe` of these recordings, on one scale or all.

    The raters' weights in `ewe` come from these recordings alone.
    """
    given = snapshot.sql(
        "FROM ratings SEMI JOIN chosen USING (recording_id) WHERE scale = coalesce(?, scale) ORDER BY ALL",
        [scale],
        chosen=recordings.select("recording_id"),
    )
    return named_query(snapshot, "rating-consensus", given)


def named_query(snapshot: Snapshot, name: str, ratings: pl.DataFrame) -> pl.DataFrame:
    """The result of a named query on these ratings alone."""
    return snapshot.sql(f"WITH ratings AS (FROM given) FROM ({resolve(name, 'sql')})", given=ratings)
