"""The tables of the raters' bias and agreement, from the named queries `raters` and `rater-agreement`."""

import math

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.clips import Clips
from afdb.analyses.intelligibility.sample import Sample
from afdb.analyses.summaries import estimate_table
from afdb.statistics.intervals import jackknife
from afdb.store.library import resolve
from afdb.store.snapshot import Snapshot

_ICCS = ("icc_1", "icc_1k", "icc_2", "icc_2k")
_JACKKNIFE_GROUPS = 30


def rater_tables(snapshot: Snapshot, sample: Sample, clips: Clips) -> dict[str, pl.DataFrame]:
    if sample.scale is None or sample.scale.source != "ratings":
        return {}
    # The raters' weights, and so the labels, come from all recordings that --where selects.
    given = snapshot.sql(
        """SELECT ratings.*, speaker_id FROM ratings JOIN recordings USING (recording_id)
        SEMI JOIN chosen USING (recording_id) WHERE ratings.scale = ? ORDER BY recording_id, ratings.rater""",
        [sample.scale.name],
        chosen=sample.labels.select("recording_id"),
    )
    used = given.join(clips.rows, "recording_id", "semi", maintain_order="left")
    if used.is_empty():
        return {}
    return {"raters": _named_query(snapshot, "raters", given), "agreement": _agreement(snapshot, used)}


def _named_query(snapshot: Snapshot, name: str, ratings: pl.DataFrame) -> pl.DataFrame:
    return snapshot.sql(f"WITH ratings AS (FROM chosen) FROM ({resolve(name, 'sql')})", chosen=ratings)


def _agreement(snapshot: Snapshot, ratings: pl.DataFrame) -> pl.DataFrame:
    """The intraclass correlations, with intervals from a jackknife over speakers."""
    grouped = ratings.with_columns(group=(pl.col("speaker_id").rank("dense") - 1) % _JACKKNIFE_GROUPS)
    # The query treats each scale apart, so one call gives every sample of the jackknife.
    samples = [
        grouped.filter(pl.col("group") != group).with_columns(scale=pl.lit(str(group)))
        for group in grouped["group"].unique().sort()
    ]
    whole = _named_query(snapshot, "rater-agreement", ratings).row(0, named=True)
    without = _named_query(snapshot, "rater-agreement", pl.concat(samples))
    rows = []
    for measure in _ICCS:
        if (value := whole[measure]) is not None:
            left_out = without[measure].fill_null(math.nan).to_numpy()
            _, low, high, _ = jackknife(value, [left_out]) if np.isfinite(left_out).all() else [None] * 4
            limits = (None, None) if low is None or high is None else (low, min(high, 1))
            rows.append((measure, whole["recordings"], whole["raters"], value, *limits))
    return estimate_table(rows, ["measure"], ["n", "raters"], ["value", "low", "high"])
