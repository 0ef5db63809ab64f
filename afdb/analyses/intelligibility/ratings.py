"""The raters' consensus and agreement, by the named queries of the same names."""

import math

import numpy as np
import polars as pl

from afdb.analyses.summaries import estimate_table
from afdb.cohort.candidates import spelt_as
from afdb.cohort.ratings import rating_scales
from afdb.errors import AfdbError
from afdb.statistics.intervals import jackknife
from afdb.store.library import resolve
from afdb.store.snapshot import Snapshot

_ICCS = ("icc_1", "icc_1k", "icc_2", "icc_2k")
_JACKKNIFE_GROUPS = 30


def ratings_on(snapshot: Snapshot, scale: str, recordings: pl.DataFrame) -> pl.DataFrame:
    """The recordings' ratings on one scale, with their speakers."""
    known = rating_scales(snapshot)
    if not known:
        raise AfdbError("The corpus has no ratings. Add them with `afdb import CORPUS ratings SHEET`.")
    return snapshot.sql(
        "FROM ratings JOIN chosen USING (recording_id) WHERE scale = ? ORDER BY recording_id, rater",
        [spelt_as(scale, known, "--scale")],
        chosen=recordings.select("recording_id", "speaker_id"),
    )


def named_query(snapshot: Snapshot, name: str, ratings: pl.DataFrame) -> pl.DataFrame:
    return snapshot.sql(f"WITH ratings AS (FROM chosen) FROM ({resolve(name, 'sql')})", chosen=ratings)


def agreement(snapshot: Snapshot, ratings: pl.DataFrame) -> pl.DataFrame:
    """The intraclass correlations, with intervals from a jackknife over speakers."""
    grouped = ratings.with_columns(group=(pl.col("speaker_id").rank("dense") - 1) % _JACKKNIFE_GROUPS)
    # The query treats each scale apart, so one call gives every sample of the jackknife.
    samples = [
        grouped.filter(pl.col("group") != group).with_columns(scale=pl.lit(str(group)))
        for group in grouped["group"].unique().sort()
    ]
    whole = named_query(snapshot, "rater-agreement", ratings).row(0, named=True)
    without = named_query(snapshot, "rater-agreement", pl.concat(samples))
    rows = []
    for measure in _ICCS:
        if (value := whole[measure]) is not None:
            left_out = without[measure].fill_null(math.nan).to_numpy()
            _, low, high, _ = jackknife(value, [left_out]) if np.isfinite(left_out).all() else [None] * 4
            limits = (None, None) if low is None or high is None else (low, min(high, 1))
            rows.append((measure, whole["recordings"], whole["raters"], value, *limits))
    return estimate_table(rows, ["measure"], ["n", "raters"], ["value", "low", "high"])
