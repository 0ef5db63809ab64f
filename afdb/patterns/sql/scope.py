"""What the compiler must know of a corpus, and of the recordings to search."""

from collections.abc import Iterable
from dataclasses import dataclass

import duckdb

from afdb.errors import did_you_mean
from afdb.patterns.language.syntax import TEXT_TIERS, Pattern, PatternError
from afdb.progress import log
from afdb.recordings.tiers import tier_key
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition, literal

_EVERYTHING = checked_condition(None)
# Testing each row group against a longer list costs more than it saves.
_MOST_LISTED = 500


@dataclass(frozen=True)
class Scope:
    """`condition` picks rows of `cohort`."""

    condition: str
    indexed: bool
    recording_ids: list[str] | None

    def narrowed(self, table: str) -> str:
        if self.condition == _EVERYTHING:
            return table
        return f"(FROM {around(table, self.recording_ids)} SEMI JOIN chosen USING (recording_id))"


def around(table: str, recording_ids: list[str] | None) -> str:
    """At least these recordings' rows. Naming a few of them lets DuckDB skip the other row groups."""
    if recording_ids is None or len(recording_ids) > _MOST_LISTED:
        return table
    return f"(FROM {table} WHERE {_one_of(recording_ids)})"


def _one_of(recording_ids: list[str]) -> str:
    return f"recording_id IN ({', '.join(map(literal, recording_ids)) or 'NULL'})"


def scope_of(
    snapshot: Snapshot, pattern: Pattern, where: str | None, recording_ids: Iterable[str] | None
) -> Scope:
    condition = checked_condition(where)
    if recording_ids is not None:
        recording_ids = list(recording_ids)
        condition += f" AND {_one_of(recording_ids)}"
    revisions = snapshot.manifest.revisions
    indexed = revisions.get("frame_index", 0) >= revisions.get("frames", 0)
    _check_tiers(snapshot, pattern, condition)
    return Scope(condition, indexed, recording_ids)


def tier_rows(name: str) -> str:
    """The segments that a tier test reads. `MAU` or `P01 - phones` means that very tier."""
    column = "counts_as" if tier_key(name) == name else "lower(tier)"
    return f"(FROM tiers WHERE {column} = {literal(name)})"


def _check_tiers(snapshot: Snapshot, pattern: Pattern, condition: str) -> None:
    if not pattern.tier_tests:
        return
    stored = snapshot.sql("SELECT DISTINCT tier FROM segments ORDER BY tier")["tier"].to_list()
    for test in pattern.tier_tests:
        if not any(test.tier in (tier_key(name), name.lower()) for name in stored):
            raise PatternError(_no_tier(test.tier, stored), pattern.text, test.tier_position)
        if test.operator.endswith("~") and (fault := _regex_fault(test.label)):
            raise PatternError(f"Not a regular expression: {fault}", pattern.text, test.label_position)
    for tier in dict.fromkeys(test.tier for test in pattern.tier_tests):
        _note_lacking(snapshot, tier, condition)


def _no_tier(tier: str, stored: list[str]) -> str:
    if tier in TEXT_TIERS:
        advice = " `afdb align` makes it for recordings with a text."
    else:
        advice = did_you_mean(tier, stored)
    return f"No recording has a tier {tier!r}.{advice} The tiers are: {', '.join(stored[:20]) or 'none'}"


def _regex_fault(expression: str) -> str | None:
    try:
        with duckdb.connect() as connection:
            connection.execute(f"SELECT regexp_matches('', {literal(expression)})").fetchall()
    except duckdb.Error as error:
        return str(error).splitlines()[0].removeprefix("Invalid Input Error: ")
    return None


def _note_lacking(snapshot: Snapshot, tier: str, condition: str) -> None:
    """Their count of zero would look like a finding."""
    lacking, example = snapshot.sql(f"""
        SELECT count(*), min(recording_id) FROM (FROM cohort WHERE {condition})
        ANTI JOIN (SELECT DISTINCT recording_id FROM {tier_rows(tier)})
        USING (recording_id)""").row(0)
    if lacking:
        log.warning(
            "No tier %r, and so no match on it, in %d of the recordings, such as %s", tier, lacking, example
        )
