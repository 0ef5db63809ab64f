"""SQL for the runs of each step, from the words in `placed`, and for chains of such runs.

In a step's word, bit j is the block's frame j - 3. In the words made here, bit j is its frame j.
"""

from collections.abc import Callable

from afdb.patterns.language.syntax import ADJACENT, ANY_DURATION, SHORTEST_RUN, Branch, Span, Step
from afdb.patterns.sql.statement import Statement, listed
from afdb.recordings.frame_index import BLOCK_FRAMES, FRAMES_BEFORE

_OWN_FRAMES = f"{2**BLOCK_FRAMES - 1}::UBIGINT"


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
        f"origin, {transitions(word_before, word)} AS hits",
        f"{_run_lasts(word)} AS lasts",
        f"lead({_place(_lowest, 'lasts')} IGNORE NULLS) OVER onward AS next_last",
    ]
    bounds = [
        "origin + hit AS first",
        "(1::BIGINT << hit) - 1 AS so_far",
        "lasts & (~so_far) AS later_lasts",
        f"1 + coalesce({_place(_lowest, 'later_lasts')}, next_last) AS after",
    ]
    if word_before:
        edges += [
            f"{_run_firsts(word_before)} AS firsts",
            f"lag({_place(_highest, 'firsts')} IGNORE NULLS) OVER onward AS past_first",
        ]
        bounds += [
            "firsts & so_far AS earlier_firsts",
            f"coalesce({_place(_highest, 'earlier_firsts')}, past_first) AS earlier",
        ]
    query = f"""
        SELECT {listed(edges)}
        FROM placed WINDOW onward AS (ORDER BY origin) QUALIFY hits > 0"""
    blocks = statement.numbered("edges", query)
    query = f"""
        SELECT *, {_nth_highest("hits", "nth")} AS hit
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


def _at(word: str, offset: int) -> str:
    """Whether a step holds on the frame that lies `offset` from each frame."""
    return f"({word} >> {FRAMES_BEFORE + offset})" if FRAMES_BEFORE + offset else word


def _own(*terms: str) -> str:
    """Signed, because DuckDB counts the bits of an unsigned word by way of 128 bits."""
    return f"({' & '.join(terms)} & {_OWN_FRAMES})::BIGINT"


def _firsts(word: str) -> tuple[str, ...]:
    return f"(~{_at(word, -1)})", _at(word, 0), _at(word, 1)


def _run_firsts(word: str) -> str:
    return _own(*_firsts(word))


def _run_lasts(word: str) -> str:
    return _own(_at(word, -1), _at(word, 0), f"(~{_at(word, 1)})")


def transitions(before: str | None, word: str) -> str:
    """The frames t at which a run of one step begins while a run of the step before holds frame t-2."""
    if before is None:
        return _run_firsts(word)
    return _own(*_firsts(word), _at(before, -2), f"({_at(before, -3)} | {_at(before, -1)})")


def _nth_highest(word: str, nth: str) -> str:
    """The position of a set bit, by halving: the longest shift that leaves `nth` bits set."""
    halve = f"bit + half * (bit_count({word} >> (bit + half)) >= {nth})::BIGINT"
    halved = f"list_reduce([32, 16, 8, 4, 2, 1]::BIGINT[], lambda bit, half: {halve}, 0::BIGINT)"
    # Most words have one bit or two, which are quicker to find.
    outermost = f"WHEN 1 THEN {_highest(word)} WHEN bit_count({word}) THEN {_lowest(word)}"
    return f"CASE {nth} {outermost} ELSE {halved} END"


def _lowest(word: str) -> str:
    return f"bit_count(({word} - 1) & (~{word}))"


def _highest(word: str) -> str:
    """For a word of runs' first frames. Those are 3 apart or more, so rounding cannot reach the next bit."""
    return f"floor(log2({word}) + 0.25)::INTEGER"
