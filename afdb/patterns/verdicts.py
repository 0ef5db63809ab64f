"""Listeners' verdicts on matches, and the precision that they give a pattern."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple, get_args

import polars as pl

from afdb.errors import AfdbError
from afdb.patterns.language.parser import parse
from afdb.patterns.search import matches
from afdb.progress import log
from afdb.store.library import resolve
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

Verdict = Literal["accepted", "rejected"]

_KEY = ["match_id", "recording_id"]


class Judged(NamedTuple):
    """A match that can take a verdict. `frames_hash` is its recording's, at the time of the search."""

    match_id: str
    recording_id: str
    pattern: str
    anchor_s: float
    frames_hash: str


_JUDGED_COLUMNS = dict(Judged.__annotations__)


def checked_verdict(verdict: object) -> Verdict | None:
    if verdict is not None and verdict not in get_args(Verdict):
        raise AfdbError(f"A verdict is accepted or rejected, or None to withdraw it, not {verdict!r}")
    return verdict  # type: ignore[return-value]


def stored_verdicts(snapshot: Snapshot) -> dict[Judged, Verdict]:
    """The verdicts that count: those on today's scores."""
    if not snapshot.row_count("verdicts"):
        return {}
    rows = snapshot.sql(
        f"""SELECT {", ".join(Judged._fields)}, verdict
        FROM verdicts SEMI JOIN recordings USING (recording_id, frames_hash)"""
    )
    return {Judged._make(match): verdict for *match, verdict in rows.iter_rows()}


def store_verdicts(
    store: Store,
    verdicts: Mapping[Judged, Verdict | None],
    replacing: Mapping[Judged, Verdict | None] | None = None,
) -> list[Judged]:
    """Replace the verdicts on these matches. None withdraws one. Returns the matches that keep another.

    A match is left alone if its verdict is not the one in `replacing`: somebody else has judged it since.
    """
    with store.commit() as commit:
        stored = stored_verdicts(commit.base) if replacing else {}
        taken = [match for match in verdicts if not replacing or stored.get(match) == replacing[match]]
        rows = pl.DataFrame(taken, _JUDGED_COLUMNS, orient="row").with_columns(
            verdict=pl.Series([verdicts[match] for match in taken], dtype=pl.String),
            judged=pl.lit(datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")),
        )
        # A late verdict must not bring back the id of a recording that has just been erased.
        valid = commit.base.sql(
            "FROM given SEMI JOIN recordings USING (recording_id, frames_hash)", given=rows
        )
        if dropped := len(verdicts) - valid.height:
            log.warning("Verdicts dropped, since their recording or its verdict has changed: %d", dropped)
        commit.delete("verdicts", valid.select(_KEY))
        commit.append_few("verdicts", valid.drop_nulls("verdict"))
    return [match for match in verdicts.keys() - taken if stored.get(match) != verdicts[match]]


def judge(store: Store, pattern: str, verdicts: Mapping[str, Verdict | None]) -> None:
    """Store verdicts by `match_id`. Each must be a match of the pattern."""
    spelling = str(parse(pattern))

    def locate(snapshot: Snapshot) -> pl.DataFrame:
        recordings = snapshot.sql("SELECT recording_id, frames_hash FROM recordings")
        found = matches(snapshot, pattern, recordings["recording_id"])
        return found.filter(pl.col("match_id").is_in(list(verdicts))).join(recordings, "recording_id")

    found = store.read(locate).with_columns(pattern=pl.lit(spelling))
    if unknown := set(verdicts) - set(found["match_id"]):
        raise AfdbError(f"{min(unknown)} is not a match of {pattern}")
    if verdicts:
        judged = map(Judged._make, found.select(Judged._fields).iter_rows())
        store_verdicts(store, {match: checked_verdict(verdicts[match.match_id]) for match in judged})


def precision(snapshot: Snapshot, pattern: str | None = None) -> pl.DataFrame:
    """The named query `pattern-precision`, for one pattern or for all that were judged."""
    rows = snapshot.sql(resolve("pattern-precision", "sql"))
    return rows if pattern is None else rows.filter(pl.col("pattern") == str(parse(pattern)))
