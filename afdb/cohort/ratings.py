"""Listeners' ratings, by recording and by speaker."""

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.store.snapshot import Snapshot


def with_ratings(snapshot: Snapshot, rows: pl.DataFrame, scale: str | None) -> pl.DataFrame:
    """Add `#rating`: the mean over the speaker's rated recordings at that visit, of whatever text."""
    if scale is None:
        return rows.with_columns(pl.lit(None, pl.Float64).alias("#rating"))
    occasion = ["speaker_id", "visit"]
    means = recording_ratings(snapshot, scale).group_by(occasion).agg(pl.mean("#rating").round(9))
    return rows.join(means, occasion, "left", nulls_equal=True, maintain_order="left")


def recording_ratings(snapshot: Snapshot, scale: str) -> pl.DataFrame:
    """The raters' median as `#rating`, with `recording_id`, `speaker_id` and `visit`."""
    medians = snapshot.sql(
        """SELECT recording_id, speaker_id, visit, median(ratings.value) AS "#rating"
        FROM ratings JOIN recordings USING (recording_id)
        WHERE lower(ratings.scale) = lower(?) GROUP BY ALL""",
        [scale],
    )
    if medians.is_empty():
        known = rating_scales(snapshot)
        raise AfdbError(
            f"No ratings are on the scale {scale}.{did_you_mean(scale, known)} "
            f"The scales are: {', '.join(known) or 'none; `afdb import CORPUS ratings` adds them'}"
        )
    return medians


def rating_scales(snapshot: Snapshot) -> list[str]:
    return snapshot.sql("SELECT DISTINCT scale FROM ratings ORDER BY scale")["scale"].to_list()
