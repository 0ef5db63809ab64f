"""Listing and counting a pattern's matches in a snapshot."""

from collections.abc import Iterable

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.patterns.language.parser import parse
from afdb.patterns.sql.compiler import VERDICT_FILTERS, counts_sql, matches_sql
from afdb.patterns.sql.scope import scope_of
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier

_COUNT_COLUMNS = ("matches", "speech_s", "per_minute")


def matches(
    snapshot: Snapshot,
    pattern: str,
    *,
    where: str | None = None,
    recording_ids: Iterable[str] | None = None,
    measures: bool = False,
    verdicts: str | None = None,
) -> pl.DataFrame:
    """Rows of `match_id, recording_id, speaker_id, start_s, anchor_s, end_s`, by recording and time."""
    return snapshot.sql(matches_query(snapshot, pattern, where, recording_ids, measures, verdicts))


def counts(
    snapshot: Snapshot,
    pattern: str,
    *,
    where: str | None = None,
    by: str | Iterable[str] | None = None,
    recording_ids: Iterable[str] | None = None,
    verdicts: str | None = None,
) -> pl.DataFrame:
    """`matches`, `speech_s` and `per_minute` for each speaker, or each value of columns of `cohort`."""
    return snapshot.sql(counts_query(snapshot, pattern, where, recording_ids, by, verdicts))


def place_counts(snapshot: Snapshot, places: pl.DataFrame, by: str | Iterable[str] | None) -> pl.DataFrame:
    """`counts` for aligned places, with the number of places read and the share that matched."""
    keys = ", ".join(f"cohort.{identifier(name)}" for name in group_columns(snapshot, by))
    tally = places.group_by("recording_id").agg(hits=pl.col("matched").sum(), places=pl.len())
    return snapshot.sql(
        f"""SELECT {keys}, sum(tally.hits) AS matches, round(sum(speech_s), 6) AS speech_s,
            60 * sum(tally.hits) / nullif(sum(speech_s), 0) AS per_minute,
            sum(tally.places) AS places, sum(tally.hits) / sum(tally.places) AS matched_share
        FROM cohort JOIN tally USING (recording_id) GROUP BY ALL ORDER BY ALL""",
        tally=tally,
    )


def judged_places(snapshot: Snapshot, pattern: str, places: pl.DataFrame, verdicts: str) -> pl.DataFrame:
    """Aligned places, where a match that the verdicts rule out counts as missed. Every row stays."""
    recording_ids = places["recording_id"].unique()
    kept = matches(snapshot, pattern, recording_ids=recording_ids, verdicts=verdicts)
    kept = kept.select("recording_id", "match_id", kept=True)
    joined = places.join(kept, ["recording_id", "match_id"], "left", maintain_order="left")
    return joined.with_columns(matched=pl.col("kept").is_not_null()).drop("kept")


def matches_query(
    snapshot: Snapshot,
    pattern: str,
    where: str | None,
    recording_ids: Iterable[str] | None,
    measures: bool,
    verdicts: str | None,
) -> str:
    parsed = parse(pattern)
    scope = scope_of(snapshot, parsed, where, recording_ids)
    return matches_sql(parsed, scope, measures=measures, verdicts=_checked(verdicts))


def counts_query(
    snapshot: Snapshot,
    pattern: str,
    where: str | None,
    recording_ids: Iterable[str] | None,
    by: str | Iterable[str] | None,
    verdicts: str | None,
) -> str:
    parsed = parse(pattern)
    scope = scope_of(snapshot, parsed, where, recording_ids)
    return counts_sql(parsed, scope, by=group_columns(snapshot, by), verdicts=_checked(verdicts))


def group_columns(snapshot: Snapshot, by: str | Iterable[str] | None) -> list[str]:
    """The columns of `cohort` that the user means, in any letter case, and with commas between them."""
    if not by:
        return ["speaker_id"]
    with snapshot.relation("FROM cohort") as cohort:
        known = {column.lower(): column for column in cohort.columns}
    columns = []
    for given in [by] if isinstance(by, str) else by:
        for name in [given] if given.lower() in known else map(str.strip, given.split(",")):
            if name.lower() not in known:
                raise AfdbError(
                    f"There is no column {name!r} to group by.{did_you_mean(name.lower(), known)} "
                    f"The columns are: {', '.join(known.values())}"
                )
            if name.lower() in _COUNT_COLUMNS:
                raise AfdbError(
                    f"The counts have a column {name} of their own, so they cannot be grouped by it"
                )
            columns.append(known[name.lower()])
    return list(dict.fromkeys(columns))


def _checked(verdicts: str | None) -> str | None:
    if verdicts not in (None, *VERDICT_FILTERS):
        raise AfdbError(f"verdicts must be {' or '.join(VERDICT_FILTERS)}, not {verdicts!r}")
    return verdicts
