"""How well raters agree with each other, and with their own first answer when an item comes again."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from afdb.cohort.ratings import named_query, rating_scales
from afdb.cohort.selection import matching_rows
from afdb.errors import AfdbError, did_you_mean
from afdb.statistics.agreement import of_mean, one_way, two_way
from afdb.statistics.intervals import Estimate, jackknife, mean
from afdb.store.snapshot import Snapshot

_JACKKNIFE_GROUPS = 30
_MEASURED = {
    "measure": pl.String,
    **dict.fromkeys(["n", "raters"], pl.Int64),
    **dict.fromkeys(["value", "low", "high"], pl.Float64),
}
_COLUMNS = {**dict.fromkeys(["scale", "agreement", "rater"], pl.String), **_MEASURED}


def agreement(snapshot: Snapshot, scale: str | None = None, where: str | None = None) -> pl.DataFrame:
    """For each scale, rows on the agreement `between` its raters, and then `within` each one."""
    if not (scales := rating_scales(snapshot)):
        raise AfdbError(
            "The corpus has no ratings. `afdb listen` collects them, and `afdb import` reads them."
        )
    if scale not in (None, *scales):
        raise AfdbError(
            f"--scale {scale}: the scales are {', '.join(scales)}.{did_you_mean(str(scale), scales)}"
        )
    chosen = matching_rows(snapshot, where).select("recording_id", "speaker_id")
    rows: list[tuple] = []
    for name in scales if scale is None else [scale]:
        ratings = snapshot.sql(
            """SELECT recording_id, speaker_id, rater, scale, value
            FROM (SELECT recording_id, rater, scale, value FROM ratings) JOIN chosen USING (recording_id)
            WHERE scale = ? ORDER BY ALL""",
            [name],
            chosen=chosen,
        )
        rows += [(name, "between", None, *row) for row in intraclass(snapshot, ratings).rows()]
        rows += [(name, "within", *row) for row in _within(snapshot, name, chosen)]
    if not rows:
        raise AfdbError(
            "Agreement needs two or more items with different ratings, each rated at least twice."
        )
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def intraclass(snapshot: Snapshot, ratings: pl.DataFrame) -> pl.DataFrame:
    """The intraclass correlations of one scale's `ratings`, which also have a `speaker_id`.

    The usual intervals take each item as independent. Where a speaker has several, they are widened to
    those of a jackknife over speakers.
    """
    whole = named_query(snapshot, "rater-agreement", ratings).to_dicts()
    if not whole or whole[0]["icc_1"] is None:
        return pl.DataFrame(schema=_MEASURED)
    estimates = _estimates(whole[0])
    if 1 < ratings["speaker_id"].n_unique() < whole[0]["recordings"]:
        groups = (ratings["speaker_id"].rank("dense") - 1) % _JACKKNIFE_GROUPS
        # The query treats each scale apart, so one call gives every sample of the jackknife.
        samples = [
            ratings.filter(groups != each).with_columns(scale=pl.lit(str(each))) for each in set(groups)
        ]
        without = named_query(snapshot, "rater-agreement", pl.concat(samples))
        estimates = {name: _widened(each, without[name]) for name, each in estimates.items()}
    counts = whole[0]["recordings"], whole[0]["raters"]
    rows = [(name, *counts, *each[:3]) for name, each in estimates.items() if each.value is not None]
    return pl.DataFrame(rows, _MEASURED, orient="row")


def _estimates(row: dict[str, Any]) -> dict[str, Estimate]:
    between, items, k = row["ms_recordings"], row["recordings"], row["k"]
    singles = {"icc_1": one_way(between, row["ms_within"], items, k, row["ratings"] - items)}
    if row["icc_2"] is not None:
        singles["icc_2"] = two_way(between, row["ms_raters"], row["ms_error"], items, k)
    # Where no two answers differ, the formulas give an interval without any width.
    singles = {name: each if row["ms_within"] else Estimate(each.value) for name, each in singles.items()}
    return dict(
        sorted({**singles, **{f"{name}k": of_mean(each, k) for name, each in singles.items()}}.items())
    )


def _widened(usual: Estimate, left_out: pl.Series) -> Estimate:
    if usual.value is None or usual.low is None or usual.high is None or left_out.has_nulls():
        return usual
    _, low, high, _ = jackknife(usual.value, [left_out.to_numpy()])
    if low is None or high is None:
        return usual
    return Estimate(usual.value, min(low, usual.low), min(max(high, usual.high), 1))


def _within(snapshot: Snapshot, scale: str, chosen: pl.DataFrame) -> Iterator[tuple]:
    """The two presentations stand in for two raters, and a sentence for a recording."""
    repeated = snapshot.sql(
        """SELECT rater AS listener, concat(sentence, ' ', recording_id) AS recording_id, speaker_id,
            presentation::VARCHAR AS rater, scale, value
        FROM trials JOIN chosen USING (recording_id) WHERE scale = ?
        QUALIFY count(*) OVER (PARTITION BY trials.rater, trials.recording_id, sentence) = 2 ORDER BY ALL""",
        [scale],
        chosen=chosen,
    )
    for (rater,), own in repeated.partition_by("listener", as_dict=True).items():
        for measure, items, _, *estimate in intraclass(snapshot, own).filter(measure="icc_2").rows():
            yield rater, measure, items, 1, *estimate
        gaps = own.group_by("recording_id").agg(pl.col("value").max() - pl.col("value").min())["value"]
        value, low, high, _ = mean(gaps.sort().to_numpy())
        yield rater, "mean_difference", len(gaps), 1, value, low and max(low, 0), high
