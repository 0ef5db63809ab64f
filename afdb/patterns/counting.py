"""Counting the commonest patterns on bit planes in memory. SQL would take longer to plan than this to run.

A snapshot keeps each plane that a pattern has named, so the next pattern is quicker still.
"""

import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import polars as pl

from afdb.patterns.language.syntax import Pattern, Step
from afdb.patterns.sql.compiler import fits_in_a_word, set_aside_sql
from afdb.patterns.sql.planes import define_plane
from afdb.patterns.sql.scope import Scope
from afdb.patterns.sql.statement import Statement
from afdb.recordings.frame_index import BLOCK_FRAMES, FRAMES_BEFORE
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier

_ROWS = "(SELECT recording_id, block, recorded, row_number() OVER () - 1 AS row FROM frame_index)"
_OWN_FRAMES = (2**BLOCK_FRAMES - 1) << FRAMES_BEFORE
# So many rows at a time stay in the processor's cache.
_CACHED_ROWS = 2**15


def index_decides(pattern: Pattern) -> bool:
    """Whether a pattern has only tests of `+` and `-`, in one step or two adjacent ones of any duration."""
    tests = (test for branch in pattern.branches for step in branch.steps for test in step.features)
    return (
        not pattern.tier_tests
        and all(test.sign for test in tests)
        and all(map(fits_in_a_word, pattern.branches))
    )


def index_counts(snapshot: Snapshot, pattern: Pattern, scope: Scope, by: Sequence[str]) -> pl.DataFrame:
    """The rows that `counts_sql` gives, for a pattern that the index decides."""
    keys = {f"key_{number}": name for number, name in enumerate(by)}
    runs = snapshot.remembered(_runs_sql(snapshot, scope, keys))
    so_far = pl.concat([pl.Series([0], dtype=pl.UInt32), *_hits(snapshot, pattern)]).cum_sum()
    matches, speech_s = pl.col("matches"), pl.col("speech_s")
    return (
        runs.lazy()
        .with_columns(matches=(so_far.gather(runs["after"]) - so_far.gather(runs["first"])).cast(pl.Int64))
        .group_by(list(keys), maintain_order=True)
        .agg(matches.sum(), speech_s.sum().round(6))
        .with_columns(per_minute=pl.when(speech_s != 0).then(60 * matches / speech_s))
        .rename(keys)
        .collect(engine="in-memory")
    )


def has_set_aside(snapshot: Snapshot) -> bool:
    marked = snapshot.row_count("intrusions") or snapshot.row_count("segments")
    return bool(marked and snapshot.remembered("FROM set_aside LIMIT 1").height)


def _runs_sql(snapshot: Snapshot, scope: Scope, keys: Mapping[str, str]) -> str:
    """Each run of a recording's rows in the index, from `first` up to `after`, in the order of the keys.

    A recording mostly has one run. Its first has all of its `speech_s`, less what is set aside.
    """
    statement, speech_s = Statement(), "speech_s"
    columns = ", ".join(f"{identifier(name)} AS {key}" for key, name in keys.items())
    query = f"SELECT {columns}, recording_id, speech_s FROM (FROM cohort WHERE {scope.condition})"
    source = statement.define("wanted", query)
    if has_set_aside(snapshot):
        statement.define("losses", f"SELECT DISTINCT recording_id, lost_s FROM ({set_aside_sql(scope)})")
        source += " LEFT JOIN losses USING (recording_id)"
        speech_s = "greatest(speech_s - coalesce(lost_s, 0), 0)"
    query = f"""
        SELECT recording_id, row + 1 AS after, lag(row + 1, 1, 0) OVER (ORDER BY row) AS first
        FROM (SELECT *, lead(recording_id) OVER () AS following FROM {_ROWS})
        WHERE following IS DISTINCT FROM recording_id"""
    statement.define("stretches", query)
    return statement.ending_in(f"""
        SELECT {", ".join(keys)}, coalesce(first, 0) AS first, coalesce(after, 0) AS after,
            if(row_number() OVER (PARTITION BY recording_id) = 1, {speech_s}, 0) AS speech_s
        FROM {source} LEFT JOIN stretches USING (recording_id) ORDER BY ALL""")


def _hits(snapshot: Snapshot, pattern: Pattern) -> Iterator[pl.Series]:
    """For each row of the index, the number of matches whose last step begins in it."""
    steps = [step for branch in pattern.branches for step in branch.steps]
    features = {test.feature for step in steps for test in step.features}
    planes = [snapshot.remembered(f"SELECT {feature} FROM frame_index").to_series() for feature in features]
    for rows in pl.DataFrame([_counted(snapshot).alias("counted"), *planes]).iter_slices(_CACHED_ROWS):
        words = ([_word(step, rows) for step in branch.steps] for branch in pattern.branches)
        yield (reduce(operator.or_, map(_transitions, words)) & _OWN_FRAMES).bitwise_count_ones()


def _word(step: Step, rows: pl.DataFrame) -> pl.Series:
    planes = (rows[test.feature] if test.sign == "+" else ~rows[test.feature] for test in step.features)
    return reduce(operator.and_, planes, rows["counted"])


def _transitions(words: list[pl.Series]) -> pl.Series:
    """As `chains.transitions`, but each bit stays where it is in the steps' words."""
    *earlier, last = words
    begins = ~(last * 2) & last & (last // 2)
    for before in earlier:
        begins &= (before * 4) & ((before * 8) | (before * 2))
    return begins


def _counted(snapshot: Snapshot) -> pl.Series:
    """The plane of the frames that are recorded and not set aside."""
    if not has_set_aside(snapshot):
        return snapshot.remembered("SELECT recorded FROM frame_index").to_series()
    statement = Statement()
    statement.define("chosen", "FROM recordings")
    query = f"""
        SELECT recorded & (~coalesce(bits, 0))
        FROM {_ROWS} LEFT JOIN {define_plane(statement, "set_aside")} USING (recording_id, block)
        ORDER BY row"""
    return snapshot.remembered(statement.ending_in(query)).to_series()
