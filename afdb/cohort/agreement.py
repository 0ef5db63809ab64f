"""How well raters agree with each other, and with their own first answer when an item comes again."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from afdb.cohort.ratings import named_query, rating_scales
from afdb.cohort.selection import matching_rows
from afdb.errors import AfdbError, did_you_mean
from afdb.statistics.agreement import of_mean, one_way, repeated, two_way
from afdb.statistics.intervals import ROUNDING, Estimate, jackknife, mean
from afdb.store.snapshot import Snapshot

_JACKKNIFE_GROUPS = 30
_MEASURED = {
    "measure": pl.String,
    **dict.fromkeys(["n", "raters"], pl.Int64),
    **dict.fromkeys(["value", "low", "high"], pl.Float64),
}
_COLUMNS = {**dict.fromkeys(["scale", "agreement", "rater"], pl.String), **_MEASURED, "items": pl.String}

# The answers to the scale `$scale`, with a sentence standing in for a recording.
_ANSWERS = """SELECT concat(sentence, ' ', recording_id) AS recording_id, speaker_id, rater, scale, value,
    presentation, sentence, recording_id AS whole
    FROM trials JOIN chosen USING (recording_id) WHERE scale = $scale AND value IS NOT NULL ORDER BY ALL"""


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
        answers = snapshot.sql(_ANSWERS, {"scale": name}, chosen=chosen)
        rows += [(name, "between", None, *row) for row in _between(snapshot, name, chosen, answers)]
        rows += [(name, "within", *row) for row in _within(snapshot, answers)]
    if not rows:
        raise AfdbError(
            "Agreement needs two or more recordings or sentences with different ratings, each rated at "
            "least twice."
        )
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def intraclass(
    snapshot: Snapshot, ratings: pl.DataFrame, icc_2: Callable[..., Estimate] = two_way
) -> pl.DataFrame:
    """The intraclass correlations of one scale's `ratings`, which also have a `speaker_id`.

    The usual intervals take each item as independent. Where a speaker has several, they are widened to
    those of a jackknife over speakers.
    """
    whole = named_query(snapshot, "rater-agreement", ratings).to_dicts()
    # The jackknife leaves out only speakers whom the query counts.
    ratings = ratings.filter(pl.col("recording_id").is_duplicated())
    if ratings["value"].n_unique() < 2 or whole[0]["icc_1"] is None:
        return pl.DataFrame(schema=_MEASURED)
    estimates = _estimates(whole[0], icc_2)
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


def _estimates(row: dict[str, Any], icc_2: Callable[..., Estimate]) -> dict[str, Estimate]:
    between, items, k = row["ms_recordings"], row["recordings"], row["k"]
    singles = {"icc_1": one_way(between, row["ms_within"], items, k, row["ratings"] - items)}
    if row["icc_2"] is not None:
        singles["icc_2"] = icc_2(between, row["ms_raters"], row["ms_error"], items, row["raters"])
    # Where no two answers differ, the formulas give an interval without any width.
    differ = row["ms_within"] > ROUNDING * between
    singles = {name: each if differ else Estimate(each.value) for name, each in singles.items()}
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


def _between(snapshot: Snapshot, scale: str, chosen: pl.DataFrame, answers: pl.DataFrame) -> list[tuple]:
    """Of the recordings that two or more raters heard, or of the sentences if they heard different ones."""
    first = answers.filter(presentation=1)
    heard = first.group_by("whole", "rater").agg(pl.col("sentence").sort()).unique(["whole", "sentence"])
    if heard["whole"].is_duplicated().any():
        ratings, items = first, "sentences"
    else:
        query = """SELECT recording_id, speaker_id, rater, scale, value
            FROM (SELECT recording_id, rater, scale, value FROM ratings) JOIN chosen USING (recording_id)
            WHERE scale = ? ORDER BY ALL"""
        ratings, items = snapshot.sql(query, [scale], chosen=chosen), "recordings"
    return [(*row, items) for row in intraclass(snapshot, ratings).rows()]


def _within(snapshot: Snapshot, answers: pl.DataFrame) -> Iterator[tuple]:
    """The two presentations stand in for two raters."""
    again = answers.filter(pl.struct("rater", "recording_id").is_duplicated()).sort("rater", "recording_id")
    for (rater,), own in again.partition_by("rater", as_dict=True).items():
        items = "sentences" if own["sentence"].max() else "recordings"
        twice = own.with_columns(rater=pl.col("presentation").cast(pl.String))
        correlations = intraclass(snapshot, twice, repeated).filter(measure="icc_2")
        for measure, count, _, *estimate in correlations.rows():
            yield rater, measure, count, 1, *estimate, items
        gaps = own.group_by("recording_id").agg(pl.col("value").max() - pl.col("value").min())["value"]
        value, low, high, _ = mean(gaps.sort().to_numpy())
        yield rater, "mean_difference", len(gaps), 1, value, low and max(low, 0), high, items
