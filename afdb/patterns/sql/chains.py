"""SQL for the runs of each step, from the words in `placed`, and for chains of such runs."""

from collections.abc import Callable

from afdb.patterns.language.syntax import ADJACENT, ANY_DURATION, SHORTEST_RUN, Branch, Span, Step
from afdb.patterns.sql import bits
from afdb.patterns.sql.statement import Statement, listed


def define_chain(statement: Statement, branch: Branch, words: dict[Step, str], *, every_end: bool) -> str:
    """Rows of the places `start_1, end_1, start_2, ...`: at most one for each run of the last step.

    Without `every_end`, `end_1` may be left out.
    """

    def runs(index: int) -> str:
        step, adjacent = branch.steps[index], index > 0 and branch.gaps[index - 1] == ADJACENT
        word_before = words[branch.steps[index - 1]] if adjacent else None
        return _define_runs(statement, word_before, words[step], step.duration)

    if branch.gaps[:1] == (ADJACENT,) and branch.steps[0].duration == ANY_DURATION and not every_end:
        # The second step's runs know where the first step's begin, so those need not be listed.
        linked, query = 2, f"SELECT earlier AS start_1, first AS start_2, after AS end_2 FROM {runs(1)}"
    else:
        linked, query = 1, f"SELECT first AS start_1, after AS end_1 FROM {runs(0)}"
    chain = statement.numbered("chain", query)
    for index in range(linked, len(branch.steps)):
        query = f"""
        SELECT {chain}.*, first AS start_{index + 1}, after AS end_{index + 1}
        FROM {runs(index)} {_joint(chain, index, branch.gaps[index - 1])}"""
        chain = statement.numbered("chain", query)
    return chain


def _joint(chain: str, last: int, gap: Span) -> str:
    """Join each run to the chain before it: across a gap, to the nearest one that is far enough away."""
    if gap == ADJACENT:
        return f"JOIN {chain} ON earlier = start_{last}"
    distance, edge = (gap.shortest, "end") if gap.shortest else (SHORTEST_RUN, "start")
    return (
        f"ASOF JOIN {chain} ON first - {distance} >= {edge}_{last} WHERE first - end_{last} <= {gap.longest}"
    )


def _define_runs(statement: Statement, word_before: str | None, word: str, duration: Span) -> str:
    """A step's runs, from `first` up to `after`.

    With a step before, only those that follow one of its runs, which begins at `earlier`.
    """
    # A run may end in a later block, and the one before it may have begun in an earlier block.
    edges = [
        f"origin, {bits.transitions(word_before, word)} AS hits",
        f"{bits.run_lasts(word)} AS lasts",
        f"lead({_place(bits.lowest, 'lasts')} IGNORE NULLS) OVER onward AS next_last",
    ]
    bounds = [
        "origin + hit AS first",
        "(1::BIGINT << hit) - 1 AS so_far",
        "lasts & (~so_far) AS later_lasts",
        f"1 + coalesce({_place(bits.lowest, 'later_lasts')}, next_last) AS after",
    ]
    if word_before:
        edges += [
            f"{bits.run_firsts(word_before)} AS firsts",
            f"lag({_place(bits.highest, 'firsts')} IGNORE NULLS) OVER onward AS past_first",
        ]
        bounds += [
            "firsts & so_far AS earlier_firsts",
            f"coalesce({_place(bits.highest, 'earlier_firsts')}, past_first) AS earlier",
        ]
    query = f"""
        SELECT {listed(edges)}
        FROM placed WINDOW onward AS (ORDER BY origin) QUALIFY hits > 0"""
    blocks = statement.numbered("edges", query)
    query = f"""
        SELECT *, {bits.nth_highest("hits", "nth")} AS hit
        FROM (SELECT *, unnest(generate_series(1, bit_count(hits))) AS nth FROM {blocks})"""
    hits = statement.numbered("hits", query)
    query = f"""
        SELECT {listed(bounds)}
        FROM {hits}{_lasting(duration)}"""
    return statement.numbered("runs", query)


def _place(bit: Callable[[str], str], word: str) -> str:
    return f"if({word} > 0, origin + {bit(word)}, NULL)"


def _lasting(duration: Span) -> str:
    if duration == ANY_DURATION:
        return ""
    if duration.longest is None:
        return f" WHERE after - first >= {duration.shortest}"
    return f" WHERE after - first BETWEEN {duration.shortest} AND {duration.longest}"
