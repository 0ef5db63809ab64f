"""Listing and counting a pattern: where it matches, or at aligned places, where every speaker has a row."""

from dataclasses import replace

import polars as pl

from afdb.patterns.language.parser import parse
from afdb.patterns.language.syntax import Branch
from afdb.patterns.search import Columns, Search, described
from afdb.patterns.sql.measures import Measured, define_measures, measured_features, step_numbers
from afdb.patterns.sql.statement import PLACES_PER_RECORDING, Statement, listed
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier
from afdb.timebase import FRAMES_PER_SECOND

_PLACE = ["text_id", "place_id"]


def listing(
    snapshot: Snapshot, search: Search, aligned: bool, places: str | None, measures: bool = False
) -> pl.DataFrame:
    """`Search.listing`. With `aligned` or `places`, a row for each recording at each place that it read."""
    if not (aligned or places):
        return search.listing(snapshot, measures=measures)
    rows = _at_places(snapshot, search, places)
    wanted = _judged(snapshot, search, rows.filter("wanted").drop("wanted", "voter"))
    if measures:
        wanted = wanted.hstack(_measures(snapshot, search, wanted, voters=rows.filter("voter")))
    return described(snapshot, wanted)


def counts(
    snapshot: Snapshot, search: Search, aligned: bool, places: str | None, by: Columns
) -> pl.DataFrame:
    """`Search.counts`. With `aligned` or `places`, also the places read and the share that matched."""
    if not (aligned or places):
        return search.counts(snapshot, by)
    keys = ", ".join(f"cohort.{identifier(name)}" for name in search.groups(snapshot, by))
    rows = _judged(snapshot, search, _at_places(snapshot, search, places).filter("wanted"))
    tally = rows.group_by("recording_id").agg(hits=pl.col("matched").sum(), places=pl.len())
    own = Search(search.pattern, recording_ids=tally["recording_id"]).counts(snapshot, "recording_id")
    return snapshot.sql(
        f"""SELECT {keys}, sum(tally.hits) AS matches, round(sum(tally.speech_s), 6) AS speech_s,
            60 * sum(tally.hits) / nullif(sum(tally.speech_s), 0) AS per_minute,
            sum(tally.places) AS places, sum(tally.hits) / sum(tally.places) AS matched_share
        FROM cohort JOIN tally USING (recording_id) GROUP BY ALL ORDER BY ALL""",
        tally=tally.join(own["recording_id", "speech_s"], "recording_id"),
    )


def _at_places(snapshot: Snapshot, search: Search, places: str | None) -> pl.DataFrame:
    from afdb.alignment.places.matching import aligned_matches  # Other queries start without NumPy.

    return aligned_matches(snapshot, search, places or "controls")


def _judged(snapshot: Snapshot, search: Search, rows: pl.DataFrame) -> pl.DataFrame:
    """A match that the verdicts rule out counts as missed. Every row stays."""
    if not search.verdicts:
        return rows
    kept = replace(search, recording_ids=rows["recording_id"].unique()).matches(snapshot)
    kept = kept.select("recording_id", "match_id", kept=True)
    joined = rows.join(kept, ["recording_id", "match_id"], "left", maintain_order="left")
    return joined.with_columns(matched=pl.col("kept").is_not_null()).drop("kept")


def _measures(snapshot: Snapshot, search: Search, rows: pl.DataFrame, voters: pl.DataFrame) -> pl.DataFrame:
    """Each step's measures for each row. A place is divided among the steps alike, matched or not."""
    measured = measured_features(snapshot, parse(search.pattern))
    shapes = _shapes(snapshot, search, voters, measured, rows.select(_PLACE).unique())
    spans = rows.join(shapes, _PLACE, "left", maintain_order="left").with_columns(
        number=pl.col("recording_id").rank("dense").cast(pl.Int64), last_place=pl.int_range(pl.len())
    )
    for step in step_numbers(measured):
        origin, first = pl.col("number") * PLACES_PER_RECORDING, _frame(pl.col(f"start_{step}"))
        after = _frame(pl.col(f"end_{step}")).clip(first + 1)
        spans = spans.with_columns(
            (origin + first).alias(f"start_{step}"), (origin + after).alias(f"end_{step}")
        )
    statement = Statement()
    statement.define("chosen", "SELECT DISTINCT recording_id, number FROM spans")
    columns = define_measures(statement, measured, "spans")
    query = (
        f"SELECT {listed(columns)} FROM spans LEFT JOIN step_scores USING (last_place) ORDER BY last_place"
    )
    return snapshot.sql(statement.ending_in(query), spans=spans)


def _shapes(
    snapshot: Snapshot, search: Search, voters: pl.DataFrame, measured: Measured, places: pl.DataFrame
) -> pl.DataFrame:
    """Each place's `feature_N`, `start_N` and `end_N`, as most controls' matches have them there.

    Times run from -1 at the match's start, through 0 at its anchor, to 1 at its end.
    """
    found = Search(search.pattern, recording_ids=voters["recording_id"].unique()).matches(
        snapshot, steps=True
    )
    found = found.join(voters.select("recording_id", "match_id", *_PLACE), ["recording_id", "match_id"])
    times = [f"{edge}_{step}" for step in step_numbers(measured) for edge in ("start", "end")]
    features = pl.col("^feature_.*$")
    shares = [_share(pl.col(time)).alias(time) for time in times]
    found = found.select(*_PLACE, features, *shares, way=pl.concat_str(features, ignore_nulls=True))
    usual = found.filter(pl.col("way") == pl.col("way").mode().min().over(_PLACE)).drop("way")
    shapes = usual.group_by(_PLACE).agg(features.first(), pl.col(times).median())
    unmatched = places.join(shapes, _PLACE, "anti").with_columns(**_even(*next(iter(measured.items()))))
    return pl.concat([shapes, unmatched], how="diagonal_relaxed")


def _even(branch: Branch, features: list[str]) -> dict[str, pl.Expr]:
    """The shape of a place where no control matches: the steps on each side of the anchor share it evenly."""
    before, after = branch.anchor, len(features) - branch.anchor
    edges = [index / before - 1 for index in range(before)] + [index / after for index in range(after + 1)]
    return {
        f"{name}_{step}": pl.lit(value)
        for step, feature in enumerate(features, 1)
        for name, value in (("feature", feature), ("start", edges[step - 1]), ("end", edges[step]))
    }


def _share(time: pl.Expr) -> pl.Expr:
    offset = (time - pl.col("anchor_s")).round(6)
    return (offset / _side(offset)).clip(-1, 1)


def _frame(share: pl.Expr) -> pl.Expr:
    return ((pl.col("anchor_s") + share * _side(share)) * FRAMES_PER_SECOND).round().cast(pl.Int64)


def _side(offset: pl.Expr) -> pl.Expr:
    """The seconds from the anchor to the start, or to the end, whichever way `offset` points."""
    edge = pl.when(offset < 0).then("start_s").otherwise("end_s")
    return (edge - pl.col("anchor_s")).abs()
